defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Freight
bidders: 14
cities: 10
