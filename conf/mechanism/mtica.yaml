# Knows only the public catalogue: identical lots, groups and kinds.
_target_: mtica.auction.Mechanism
use_catalogue: true
marginal_economies: common
learner:
  _target_: mtica.learning.HierarchicalLearner
  steps: 50
  share: true
rule:
  _target_: mtica.auction.InformedQueries
  allocation_rounds: 0.2
  method: auto
  gap: 1e-3
