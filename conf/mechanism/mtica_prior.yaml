# Also learns a prior from simulated bidders of other seeds, on first use.
defaults:
  - mtica
  - _self_

learner:
  prior:
    _target_: mtica.simulation.prior.learn_prior
    simulator: ${auction}
    typical: true
    bidders: 2000
    queries: 32
    classes: 24
