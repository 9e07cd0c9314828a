defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Compute
bidders: 14
zones: 4
