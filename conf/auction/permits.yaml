defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.Permits
bidders: 18
lots: 14
offsets: 8
