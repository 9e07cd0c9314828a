defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Pipelines
bidders: 22
rows: 3
columns: 4
lots: 4
