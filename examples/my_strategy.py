import numpy as np

from mtica.settings import settings
from mtica.simulation import Strategy


@settings
class RoundDown(Strategy):
    step: float = 10.0

    def values(self, turn, bundles):  # [bidders, k, goods] -> [bidders, k]
        return self.step * np.floor(turn.values(bundles) / self.step)
