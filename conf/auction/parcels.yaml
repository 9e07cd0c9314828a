defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Parcels
bidders: 20
rows: 6
columns: 6
