# @package _global_
# Eleven kinds of market unlike SATS, with bids and with value queries, on 10 instances each.
output_dir: runs/families
vcg_revenue: true

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      auction: capacity,blocks,slots,parcels,houses,bands,adverts,charters,compute,freight,timber
      mechanism: random_partitions,mt_mlca_f,mtica,mtica_bids
      seed: range(1,11)
