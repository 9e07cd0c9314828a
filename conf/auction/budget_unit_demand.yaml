# Setting V: two distinct items, unit demand and private budgets. No optimum is known.
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 2
items: 2
units: 1
demand: unit
values: {points: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
budgets: {points: [1, 2, 3, 4]}
incentives: dsic
