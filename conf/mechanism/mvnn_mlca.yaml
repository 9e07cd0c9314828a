# MVNN-MLCA: random bundles, then the best allocations of MVNNs in the main and marginal economies.
_target_: mtica.auction.Mechanism
learner:
  _target_: mtica.learning.gradient.learners.DemandLearner
  network:
    _target_: mtica.learning.MVNN
    hidden: [128]
    start: varied
  steps: 100
  learning_rate: 0.4
  optimism: 0.9
  anchor: 0.002
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.clocks.RandomOpening
      until: 0.4
      chances: [1.0, 0.3]
    - _target_: mtica.auction.clocks.TakingTurns
      marginal: 3
