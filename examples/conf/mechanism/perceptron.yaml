_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.NetworkLearner
  network:
    _target_: my_network.Perceptron
    width: 16
rule:
  _target_: mtica.auction.PredictedAllocation
