# @package _global_
# The 16 settings of Table 1 in Maruo and Kashima, on 10 instances each.
output_dir: runs/paper
payments: false

hydra:
  mode: MULTIRUN
  sweeper:
    # Later keys vary faster, so neighbouring jobs share compiled code and cached optima.
    params:
      auction: mrvm_10,mrvm_20,mrvm_30,mrvm_40,mrvm_50,mrvm_50_local,mrvm_50_regional,mrvm_50_national
      auction.items: 98,196
      mechanism: random_partitions,mlca,mt_mlca_f,mt_mlca_r,mtica,mtica_prior
      seed: range(1,11)
