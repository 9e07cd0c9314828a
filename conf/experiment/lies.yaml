# @package _global_
# What one bidder gains by each of three lies, against the truthful run of the same seed.
output_dir: runs/lies
measure_rounds: false

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      auction: mrvm_10,blocks,slots,bands
      mechanism: mtica,mtica_bids
      bidders: truthful,scale,bluff,overbid
      seed: range(1,11)
