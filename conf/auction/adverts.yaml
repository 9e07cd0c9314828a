defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Adverts
bidders: 12
spots: 32
