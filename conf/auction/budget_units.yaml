# Setting IV: four identical units and private budgets. No optimum is known.
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 2
items: 1
units: 4
demand: additive
values: {low: 0, high: 1}
budgets: {low: 0, high: 1}
incentives: dsic
