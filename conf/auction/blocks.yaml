defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Blocks
bidders: 16
regions: 10
lots: 4
