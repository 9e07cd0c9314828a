# Learns nothing: every query is a uniformly random bundle.
_target_: mtica.auction.Mechanism
marginal_economies: common
rule:
  _target_: mtica.auction.RandomQueries
