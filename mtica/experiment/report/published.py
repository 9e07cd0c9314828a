"""The efficiencies that Maruo and Kashima published, to set beside ours."""

from typing import NamedTuple

from mtica.experiment.config import Tree

SOURCE = (
    "Table 1 of Maruo and Kashima, Efficient Preference Elicitation in Iterative Combinatorial "
    "Auctions with Many Participants"
)
MECHANISMS = ("mlca", "mt_mlca_f", "mt_mlca_r")
SIZE = ("auction.items", "auction.local", "auction.regional", "auction.national")
_CONDITIONS = {
    **{"queries.init": 1, "queries.round": 1, "queries.max": 10, "noise": 0, "bidders.who": []},
    **{"rules.reserve": 0, "rules.minimum": 1, "rules.caps": []},
}
# For each size and mechanism: mean, standard deviation, and whether p < 0.05 against mlca.
TABLE: dict[tuple[int, ...], tuple[tuple[float, float, bool], ...]] = {
    (98, 3, 4, 3): ((0.464, 0.0671, False), (0.464, 0.0683, False), (0.463, 0.0711, False)),
    (98, 6, 8, 6): ((0.444, 0.0186, False), (0.423, 0.0266, False), (0.427, 0.0397, False)),
    (98, 9, 12, 9): ((0.474, 0.0535, False), (0.441, 0.0467, False), (0.456, 0.0424, False)),
    (98, 12, 16, 12): ((0.466, 0.0339, False), (0.474, 0.0325, False), (0.466, 0.0383, False)),
    (98, 15, 20, 15): ((0.497, 0.0556, False), (0.470, 0.0337, False), (0.469, 0.0497, False)),
    (98, 50, 0, 0): ((0.603, 0.0289, False), (0.620, 0.0576, False), (0.629, 0.0508, False)),
    (98, 0, 50, 0): ((0.494, 0.0446, False), (0.516, 0.0598, True), (0.515, 0.0702, False)),
    (98, 0, 0, 50): ((0.779, 0.0287, False), (0.779, 0.0216, False), (0.781, 0.0273, False)),
    (196, 3, 4, 3): ((0.535, 0.0919, False), (0.555, 0.0666, False), (0.557, 0.0628, False)),
    (196, 6, 8, 6): ((0.472, 0.0448, False), (0.502, 0.0377, True), (0.485, 0.0377, False)),
    (196, 9, 12, 9): ((0.443, 0.0389, False), (0.455, 0.0430, False), (0.441, 0.0350, False)),
    (196, 12, 16, 12): ((0.399, 0.0471, False), (0.422, 0.0393, False), (0.425, 0.0426, True)),
    (196, 15, 20, 15): ((0.420, 0.0274, False), (0.428, 0.0616, False), (0.425, 0.0470, False)),
    (196, 50, 0, 0): ((0.468, 0.0189, False), (0.509, 0.0319, True), (0.495, 0.0284, False)),
    (196, 0, 50, 0): ((0.475, 0.0345, False), (0.468, 0.0340, False), (0.475, 0.0376, False)),
    (196, 0, 0, 50): ((0.728, 0.0164, False), (0.761, 0.0169, True), (0.758, 0.0136, False)),
}


class Published(NamedTuple):
    mean: float
    deviation: float
    significant: bool


def mrvm_size(setting: Tree) -> tuple[int, ...] | None:
    """The numbers of items and of local, regional and national bidders; None if not MRVM."""
    if setting.get("auction._target_") == "Mrvm" and setting.keys() >= set(SIZE):
        return tuple(int(setting[name]) for name in SIZE)
    return None


def efficiencies(setting: Tree) -> dict[str, Published]:
    """The published figures by mechanism; none unless the setting is one of the paper's."""
    size = mrvm_size(setting)
    changed = {name for name in setting if name.startswith("auction.")} - {
        *SIZE,
        "auction._target_",
        "auction.backend",
    }
    if size not in TABLE or changed or any(setting.get(k) != v for k, v in _CONDITIONS.items()):
        return {}
    return {name: Published(*cell) for name, cell in zip(MECHANISMS, TABLE[size], strict=True)}
