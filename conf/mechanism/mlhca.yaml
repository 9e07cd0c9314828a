# MLHCA: ml_cca for 40% of the queries, the bridge bid, then value queries as in mvnn_mlca.
_target_: mtica.auction.Mechanism
clock_bids: true
learner:
  _target_: mtica.learning.gradient.learners.DemandLearner
  network:
    _target_: mtica.learning.MVNN
    hidden: [64]
    start: varied
  steps: 100
  learning_rate: 0.4
  optimism: 0.9
  anchor: 0.002
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.clocks.Cleared
      until: 0.4
    - _target_: mtica.auction.clocks.Clock
      growth: 53
      until: 0.2
      start:
        _target_: mtica.simulation.start_prices.start_prices
        simulator: ${oc.select:auction,null}
        multiples: {GSVM: 1.6, LSVM: 0.7, SRVM: 0.2, MRVM: 0.2}
    - _target_: mtica.auction.clocks.LearntPrices
      steps: 150
      until: 0.4
    - _target_: mtica.auction.clocks.Bridge
    - _target_: mtica.auction.clocks.TakingTurns
      marginal: 3
