# MLCA with one MVNN per bidder and nothing shared: the baseline of Maruo and Kashima.
_target_: mtica.auction.Mechanism
use_catalogue: false
marginal_economies: independent
learner:
  _target_: mtica.learning.NetworkLearner
  network:
    _target_: mtica.learning.MVNN
    hidden: [21]
    cutoff: 1.0
    id_injection: none
    id_size: 4
    id_layer: 1
  shared_layers: none
  sharing: 1e-10
  steps: 271
  learning_rate: 2.03e-3
  l2: 4.2e-8
rule:
  _target_: mtica.auction.PredictedAllocation
  method: search
  gap: 1e-4
  sweeps: 60
  restarts: 2
