# Learns nothing: each round deals all lots out at random and asks each bidder its share.
_target_: mtica.auction.Mechanism
marginal_economies: common
rule:
  _target_: mtica.auction.RandomPartitions
