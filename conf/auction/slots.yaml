defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Slots
bidders: 15
airports: 6
lots: 3
