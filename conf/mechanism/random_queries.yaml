# Learns nothing: every query is a uniformly random bundle.
_target_: mtica.auction.Mechanism
marginal_economies: 4
rule:
  _target_: mtica.auction.RandomQueries
