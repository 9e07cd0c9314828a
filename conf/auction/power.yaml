defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Power
bidders: 18
periods: 24
lots: 5
