# One additive bidder and two items, without budgets.
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 1
items: 2
units: 1
demand: additive
values: {low: 0, high: 1}
budgets: null
incentives: dsic
