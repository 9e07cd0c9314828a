# Learns nothing: every query is a uniformly random bundle.
_target_: mtica.auction.Mechanism
rule:
  _target_: mtica.auction.RandomQueries
