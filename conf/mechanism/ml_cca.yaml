# ML-CCA: a clock, then prices that clear the market of MVNNs. It starts as cca does.
_target_: mtica.auction.Mechanism
clock_bids: true
learner:
  _target_: mtica.learning.gradient.learners.DemandLearner
  network:
    _target_: mtica.learning.MVNN
    hidden: [32]
    start: varied
  steps: 200
  learning_rate: 0.4
  anchor: 0
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.clocks.Bridge
      closing: true
    - _target_: mtica.auction.clocks.Cleared
    - _target_: mtica.auction.clocks.Clock
      growth: 53
      until: 0.2
      start:
        _target_: mtica.simulation.start_prices.start_prices
        simulator: ${oc.select:auction,null}
        multiples: {GSVM: 1.6, LSVM: 0.7, SRVM: 0.2, MRVM: 0.2}
    - _target_: mtica.auction.clocks.LearntPrices
      steps: 300
