# Setting III: each private budget is low or high (Pai and Vohra).
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 2
items: 1
units: 1
demand: additive
values: {low: 0, high: 1}
budgets: {points: [0.22, 0.42]}
incentives: bic
