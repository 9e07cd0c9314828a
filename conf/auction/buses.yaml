defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Buses
bidders: 13
districts: 10
