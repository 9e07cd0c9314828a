"""True values from a file of sealed bids."""

import logging
from pathlib import Path

import numpy as np

from mtica.clearing import Bids
from mtica.errors import InputError
from mtica.formats.amounts import Currency
from mtica.formats.bids import read_bids
from mtica.formats.rules import Rules
from mtica.formats.sale import read_items
from mtica.market import MAX_BIDDERS
from mtica.settings import settings
from mtica.simulation.forms.bid_model import BidModel


@settings
class BidFile:
    """A bundle is worth the best of its bidder's bids inside it. Every seed gives the same values.

    Attributes:
        path: The bids, in any format that `mtica-clear` reads.
        items_path: An items file, with supplies, labels, reserves and minimum blocks. Without one,
            each item that the bids name has one lot.
    """

    path: Path | None = None
    items_path: Path | None = None

    def __post_init__(self) -> None:
        if self.path is None:
            raise InputError("bid_file needs a CATS or CSV file of bids: give auction.path=FILE")

    def __call__(self, seed: int) -> BidModel:
        assert self.path is not None
        currency = Currency()
        items, notes = read_items(self.items_path, currency) if self.items_path else (None, [])
        read = read_bids(self.path, items, currency)
        for note in [*notes, *read.notes]:
            logging.getLogger(__name__).warning(note)
        if len(read.bidders) > MAX_BIDDERS:
            raise InputError(
                f"{self.path} has {len(read.bidders):,} bidders, and an auction takes at most "
                f"{MAX_BIDDERS:,}; in a CATS file each bid without a dummy good is a bidder"
            )
        bids = Bids(read.bidder, read.bundles, np.array(read.values, float))
        return BidModel.of_bids(Rules(read.items, len(read.bidders)).market, bids)
