defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Timber
bidders: 14
stands: 18
