# Asks each bidder's best bundle at given prices, and its value.
_target_: mtica.auction.Mechanism
rule:
  _target_: mtica.auction.SimpleBids
