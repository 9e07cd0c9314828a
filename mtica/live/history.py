"""The record's answers as the arrays that mechanisms and the certificate read."""

from collections.abc import Sequence

import numpy as np

from mtica.formats.bundles import Bundle
from mtica.live.record import Bid, Record
from mtica.market import Demands, History, Reports


def permitted_bids(record: Record) -> list[list[Bid]]:
    """Each bidder's bids on bundles that it may win, those below the reserve included."""
    market, result = record.rules.market, []
    for bidder, bids in enumerate(record.bids_by_bidder):
        bundles = np.reshape(list(bids), (len(bids), len(record.items)))
        pairs = zip(bids.values(), market.permits(bundles, bidder), strict=True)
        result.append([bid for bid, permitted in pairs if permitted])
    return result


def history(record: Record, bids: Sequence[Sequence[Bid]]) -> History:
    """These bids, and every demand that keeps to the rules."""
    market = record.rules.market
    demands = Demands.empty(market.bidders, 0, len(record.items))
    for number, round in enumerate(record.rounds, start=1):
        if round.prices:
            bundles, answered = np.zeros_like(market.caps), np.zeros(market.bidders, bool)
            for query in record.asked_in(number):
                if bundle := record.bundle_of(query):
                    bundles[query.bidder], answered[query.bidder] = bundle, True
            prices = np.broadcast_to(np.array(round.prices, float), bundles.shape)
            demands = demands.add(prices, bundles, answered & market.permits(bundles))
    values = [{bid.bundle: float(bid.value) for bid in own} for own in bids]
    return History(reports(values, len(record.items)), demands)


def reports(values: Sequence[dict[Bundle, float]], goods: int) -> Reports:
    """From each bidder's values by bundle."""
    result = Reports.empty(len(values), max(map(len, values)), goods)
    for bidder, own in enumerate(values):
        if own:
            used = bidder, slice(len(own))
            result.bundles[used], result.values[used] = list(own), list(own.values())
            result.mask[used] = True
    return result
