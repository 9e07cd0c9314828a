# Setting II: one bidder has no budget, the other a public one (Malakhov and Vohra).
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 2
items: 1
units: 1
demand: additive
values: {points: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}
budgets: [null, {points: [4]}]
incentives: dsic
