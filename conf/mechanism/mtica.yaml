# Value queries only. Knows the public catalogue: identical lots, groups and kinds.
_target_: mtica.auction.Mechanism
use_catalogue: true
marginal_economies: common
learner:
  _target_: mtica.learning.AdaptiveLearner
  steps: 100
  share: true
  advantage: 1.3
rule:
  _target_: mtica.auction.InformedQueries
  allocation_rounds: 0.2
  method: auto
  gap: 1e-3
  regret: 0.07
  takeover_rounds: 0.2
  revenue_weight: 0.2
  dominance: 0.125
