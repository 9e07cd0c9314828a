# @package _global_
# Five kinds of market on which nothing was tuned, on 10 instances each.
output_dir: runs/held_out
vcg_revenue: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      auction: adverts,charters,compute,freight,timber
      mechanism: random_partitions,mt_mlca_f,mtica,mtica_bids
      seed: range(1,11)
