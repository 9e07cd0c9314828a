from dataclasses import dataclass


@dataclass
class DrawnAllocations:
    """Asks the best allocation under one posterior draw, until `keep` queries are left."""

    keep: int

    def applies(self, economy):
        return economy.left > self.keep

    def __call__(self, economy, estimate, rng):  # -> [bidders, goods]
        return estimate.draw(rng).allocate(economy.market, economy.present, economy.solver, rng)
