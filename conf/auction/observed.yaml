# A revenue auction for the values in a CSV file or a workbook.
defaults:
  - override /mechanism@_global_.mechanism: truthful

_target_: mtica.experiment.profiles.observed
path: ???
# The columns that are items; null is all but auction, bidder, budget and id.
items: null
# Needed unless a column 'auction' groups the rows into profiles.
bidders: null
held_out: 0.2
units: 1
demand: additive
