# Best packages at learnt prices, and value queries. Knows the public catalogue.
_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.AdaptiveLearner
  steps: 100
  advantage: 1.3
rule:
  _target_: mtica.auction.BidsAndValues
  closing: 0.3
  streak: 3
  learnt: 0.5
  takeover_rounds: 0.25
  revenue_weight: 0.5
