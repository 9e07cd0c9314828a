# @package _global_
# Four kinds of market on which nothing was tuned, on 10 instances each.
output_dir: runs/held_out
vcg_revenue: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      auction: buses,permits,pipelines,power
      mechanism: random_partitions,mt_mlca_f,mtica,mtica_bids
      seed: range(1,11)
