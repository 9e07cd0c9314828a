import numpy as np

from mtica.market import Catalogue
from mtica.settings import settings
from mtica.simulation import TableModel


@settings
class Stalls:
    """Traders that want stalls on three of seven days, at a falling value for each further one."""

    bidders: int = 8

    def __call__(self, seed):
        rng = np.random.default_rng(seed)

        def trader():
            days, takings = rng.choice(7, 3, replace=False), rng.uniform(50, 100, 3)
            return days, lambda stalls: np.sqrt(stalls) @ takings  # [bundles, 3] -> [bundles]

        return TableModel.of(Catalogue.of_goods([4] * 7), [trader() for _ in range(self.bidders)])
