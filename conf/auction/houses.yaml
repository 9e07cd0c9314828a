defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Houses
bidders: 40
houses: 30
