# Setting I: one item and one bidder with a private budget (Che and Gale).
defaults:
  - override /mechanism@_global_.mechanism: regretnet

_target_: regretnet.Setting
bidders: 1
items: 1
units: 1
demand: additive
values: {low: 0, high: 1}
budgets: {low: 0, high: 1}
incentives: dsic
