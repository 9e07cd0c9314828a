defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Charters
bidders: 20
ports: 7
