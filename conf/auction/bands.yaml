defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Bands
bidders: 7
lots: [6, 4, 14, 9, 8]
