# The combinatorial clock auction. On SATS it knows the goods' mean values over other seeds.
_target_: mtica.auction.Mechanism
clock_bids: true
rule:
  _target_: mtica.auction.Phases
  phases:
    - _target_: mtica.auction.clocks.Bridge
      closing: true
    - _target_: mtica.auction.clocks.Cleared
    - _target_: mtica.auction.clocks.Clock
      growth: 131.5
      raised: false
      start:
        _target_: mtica.simulation.start_prices.start_prices
        simulator: ${oc.select:auction,null}
        multiples: {GSVM: 1.6, LSVM: 0.2, SRVM: 0.2, MRVM: 0.2}
