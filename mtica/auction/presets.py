"""The named mechanisms for use from Python. `conf/mechanism` spells out the same ones."""

from typing import Literal

from mtica.auction.baselines import RandomPartitions, RandomQueries
from mtica.auction.bids import BidsAndValues
from mtica.auction.clocks.presets import PUBLISHED
from mtica.auction.informed import InformedQueries
from mtica.auction.mechanism import Mechanism
from mtica.auction.predicted import PredictedAllocation
from mtica.learning import MVNN, AdaptiveLearner, NetworkLearner


def _paper(shared_layers: Literal["none", "front", "rear"]) -> Mechanism:
    network = MVNN(id_injection="none" if shared_layers == "none" else "padded")
    learner = NetworkLearner(network, shared_layers)
    return Mechanism(
        PredictedAllocation(), learner, use_catalogue=False, marginal_economies="independent"
    )


PRESETS = {
    "mtica": Mechanism(InformedQueries(), AdaptiveLearner()),
    "mtica_bids": Mechanism(BidsAndValues(), AdaptiveLearner()),
    "mlca": _paper("none"),
    "mt_mlca_f": _paper("front"),
    "mt_mlca_r": _paper("rear"),
    "random_queries": Mechanism(RandomQueries()),
    "random_partitions": Mechanism(RandomPartitions()),
    **PUBLISHED,
}
