"""The published mechanisms. Their configs also give the clocks start prices on SATS."""

from mtica.auction.clocks.clock import Cleared, Clock
from mtica.auction.clocks.learnt_prices import LearntPrices
from mtica.auction.clocks.values import Bridge, RandomOpening, TakingTurns
from mtica.auction.mechanism import Mechanism
from mtica.auction.phases import Phases
from mtica.learning.gradient.learners import DemandLearner
from mtica.learning.gradient.mvnn import MVNN

_LAST, _OPENING = Bridge(closing=True), Clock(growth=53, until=0.2)

PUBLISHED = {
    "cca": Mechanism(Phases((_LAST, Cleared(), Clock())), clock_bids=True),
    "ml_cca": Mechanism(
        Phases((_LAST, Cleared(), _OPENING, LearntPrices())),
        DemandLearner(MVNN((32,), start="varied"), steps=200, anchor=0),
        clock_bids=True,
    ),
    "mlhca": Mechanism(
        Phases((Cleared(0.4), _OPENING, LearntPrices(150, 0.4), Bridge(), TakingTurns())),
        DemandLearner(MVNN((64,), start="varied")),
        clock_bids=True,
    ),
    "mvnn_mlca": Mechanism(Phases((RandomOpening(), TakingTurns())), DemandLearner()),
}
