_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.NetworkLearner
rule:
  _target_: my_rule.BestOfPartitions
  tries: 50
