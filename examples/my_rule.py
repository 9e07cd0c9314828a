from dataclasses import dataclass

import numpy as np

from mtica.auction import RandomPartitions


@dataclass
class BestOfPartitions:
    """Asks the random partition that the networks value most."""

    tries: int

    def __call__(self, economy, estimate, rng):  # -> [bidders, goods]
        deals = np.stack([RandomPartitions()(economy, None, rng) for _ in range(self.tries)], 1)
        if estimate is None:  # The opening round.
            return deals[:, 0]
        return deals[:, estimate.predict(deals)[economy.present].sum(axis=0).argmax()]
