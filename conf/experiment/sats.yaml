# @package _global_
# The three small SATS models at three query budgets, on 10 instances each.
output_dir: runs/sats
payments: false
measure_rounds: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      queries.max: 10,20,100
      auction: gsvm,lsvm,srvm
      mechanism: mlca,mtica,mtica_prior
      seed: range(1,11)
