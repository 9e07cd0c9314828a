# MVNN-MLCA: random bundles, then the best allocations of MVNNs in the main and marginal economies.
_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.gradient.demands.DemandLearner
  network:
    _target_: mtica.learning.MVNN
    hidden: [32]
  steps: 1000
  learning_rate: 0.01
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.clocks.RandomOpening
      until: 0.4
    - _target_: mtica.auction.clocks.TakingTurns
      marginal: 3
