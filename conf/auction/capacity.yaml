defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Capacity
bidders: 30
sites: 8
lots: 4
