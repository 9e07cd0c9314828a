# A revenue auction of your own. Give auction.values, and auction.budgets if there are any.
defaults:
  - override /mechanism@_global_.mechanism: truthful

_target_: regretnet.Setting
bidders: 2
items: 1
units: 1
demand: additive
values: ???
budgets: null
incentives: dsic
correlation: {items: 0.0, bidders: 0.0, budget: 0.0}
