"""The result of clearing."""

from dataclasses import dataclass

from mtica.market import Counts, Floats


@dataclass(frozen=True, eq=False)
class Outcome:
    """Who wins what, and at what price.

    Attributes:
        allocation: [bidders, goods]; each bundle is one that its bidder reported, or empty.
        values: The reported values of those bundles, [bidders].
        payments: [bidders], or None if they were not asked for.
    """

    allocation: Counts
    values: Floats
    payments: Floats | None
