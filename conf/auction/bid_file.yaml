# Takes the bids in a CATS or CSV file as the true values.
defaults:
  - override /mechanism@_global_.mechanism: mtica_bids

_target_: mtica.simulation.BidFile
path: null
items_path: null
