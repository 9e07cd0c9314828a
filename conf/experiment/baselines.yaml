# @package _global_
# The published auctions beside ours, on SATS and six other families, at three query budgets.
output_dir: runs/baselines
measure_rounds: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      queries.max: 10,20,100
      auction: gsvm,lsvm,srvm,mrvm_10,capacity,blocks,slots,parcels,houses,bands
      mechanism: cca,ml_cca,mlhca,mvnn_mlca,mtica,mtica_bids
      seed: range(1,11)
