defaults:
  - _self_
  # Before the auction, so that an auction can choose the mechanism of its own family.
  - mechanism: mtica
  - auction: mrvm_10
  - bidders: truthful
  - experiment: null
  - override hydra/launcher: joblib
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

seed: 1
# Null gives each config a folder of its own under runs/.
output_dir: null

queries:
  init: 1
  round: 1
  max: 10
solver: cbc
payments: true
# vcg, core, bid, or your own as module.function or a _target_.
payment_rule: vcg
# Whether to find what VCG would collect under full information, which takes a solve per winner.
vcg_revenue: false
# On top of the auction's own rules.
rules:
  reserve: 0
  minimum: 1
  caps: []
noise: 0.0
measure_rounds: true
# Seconds after which one solve is ended and the run fails.
time_limit: 600

# The search for lies in a learnt revenue auction.
audit:
  types: 2048
  min_rounds: 3
  max_rounds: 5
  baselines: true
  searches: []

wandb:
  mode: offline
  project: mtica
  entity: null
  group: null

hydra:
  job:
    name: mtica-train
  # A run's folder is named after its config, which Hydra cannot do, so Hydra writes none.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${sweep_dir:${output_dir}}
    subdir: .
  callbacks:
    plan:
      _target_: mtica.experiment.sweep.PlanSweep
    ray:
      _target_: mtica.experiment.local_ray.KeepRayLocal
  help:
    header: Runs one simulated auction, or with -m a sweep of them.
