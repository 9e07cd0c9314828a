"""What a bidder is told in words. Nothing here reads another bidder's answers."""

import textwrap
from collections.abc import Iterator

from mtica.formats.amounts import EXACT, money
from mtica.live.record import Query, Record

# What a winner pays above the reserve, by payment rule.
_PREMIUM = {
    "vcg": "the value that the other bidders together lose by your taking part (the VCG rule)",
    "core": (
        "at least the value that the other bidders together lose by your taking part, raised "
        "only so far that no group of bidders has offered the seller more than the winners pay "
        "(the core rule)"
    ),
}


def payment_rule(record: Record) -> str:
    """How payments are set, in one sentence."""
    if record.settings.payments == "bid":
        return "If you win, you pay what you bid."
    reserve = "the reserve price and " if any(item.reserve for item in record.items) else ""
    return (
        f"If you win, you pay {reserve}what it takes to outbid the others, "
        "and never more than you bid."
    )


def remark(record: Record, query: Query) -> str:
    """Why the answer to a query cannot win, or nothing."""
    reasons = ", and ".join(record.objections(query))
    return reasons and f"cannot win: {reasons}"


def notice(record: Record, bidder: int) -> str:
    """The bidder's result once there is one, and those of its bids that cannot win."""
    paragraphs = [f"To {record.bidders[bidder].name}"]
    if record.outcome:
        paragraphs += map(_wrapped, _result(record, bidder))
    for query in record.queries_by_bidder[bidder]:
        if words := remark(record, query):
            bundle = record.rules.notation.write(record.bundle_of(query))
            paragraphs.append(_wrapped(f"Your bid {query.id}, on {bundle}, {words}."))
    if len(paragraphs) == 1:
        paragraphs.append("All your bids keep to the rules.")
    return "\n\n".join(paragraphs) + "\n"


def _result(record: Record, bidder: int) -> Iterator[str]:
    assert record.outcome
    _, won, payment = record.outcome.awards[bidder]
    if won is None:
        yield "The auction has ended. You win nothing and pay nothing."
        if any(bid.value for bid in record.bids_by_bidder[bidder].values()):
            yield (
                "The lots went to the combination of bids with the highest total, "
                "and none of yours is in it."
            )
    else:
        _, bundle, value = record.bids[won]
        reserve, rule = record.rules.reserve(bundle), record.settings.payments
        bid, paid, floor, premium = (
            f"{money(amount, record.decimals)} {record.currency}".rstrip()
            for amount in (value, payment, reserve, EXACT.subtract(payment, reserve))
        )
        yield f"The auction has ended. You win {record.rules.notation.write(bundle)}."
        yield f"You bid {bid} for this package ({won}), and you pay {paid}."
        if rule == "bid":
            yield "In this auction every winner pays its bid."
        elif reserve:
            yield (
                f"Of that, {floor} is the reserve price of these lots. The other {premium} is, "
                f"net of reserve prices, {_PREMIUM[rule]}."
            )
        else:
            yield f"That is {_PREMIUM[rule]}."
    if record.outcome.tied:
        yield (
            "Several combinations of bids had the same highest total. A draw chose among them, "
            f"with the seed {record.settings.seed} that was fixed when the auction began."
        )


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 90, break_long_words=False, break_on_hyphens=False)
