"""The figures that set one sum against another, for tables and plots alike."""

from collections.abc import Callable
from dataclasses import dataclass

from mtica.experiment.report.statistics import Interval, Sample, share
from mtica.experiment.report.study import Study


@dataclass(frozen=True)
class Ratio:
    """A figure with an interval for each setting and mechanism.

    Attributes:
        name: Of its table, and of its column in summary.csv.
        figure: The name of its plot.
        reference: The value that the plot marks.
        estimate: From a study, a setting and a mechanism; None where the runs do not give it.
    """

    name: str
    figure: str
    title: str
    caption: str
    form: str
    reference: float
    estimate: Callable[[Study, str, str], Interval | None]

    def estimates(self, study: Study) -> dict[str, dict[str, Interval]]:
        """By setting and mechanism, where it is known."""
        rows = {
            setting: {
                m: found for m in study.mechanisms if (found := self.estimate(study, setting, m))
            }
            for setting in study.settings
        }
        return {setting: row for setting, row in rows.items() if row}


def _revenue_of_vcg(study: Study, setting: str, mechanism: str) -> Interval | None:
    return share(*(study.values(setting, mechanism, name) for name in ("revenue", "vcg_revenue")))


def _revenue_of_optimum(study: Study, setting: str, mechanism: str) -> Interval | None:
    revenues, reserves, optima = (
        study.values(setting, mechanism, name)
        for name in ("revenue", "reserves", "optimal_welfare")
    )
    return share({seed: revenues[seed] - reserves[seed] for seed in revenues}, optima)


def _gain_from_lying(study: Study, setting: str, mechanism: str) -> Interval | None:
    lying = study.cells.get((setting, mechanism), {})
    if not any(run.result.liars for run in lying.values()):
        return None
    truthful = study.cells.get((study.truthful_twin(setting) or "", mechanism), {})
    gains: Sample = {}
    earned: Sample = {}
    for seed in lying.keys() & truthful.keys():
        liars = lying[seed].result.liars
        with_lie, without = lying[seed].result.utilities, truthful[seed].result.utilities
        if with_lie and without:
            earned[seed] = sum(without[liar] for liar in liars)
            gains[seed] = sum(with_lie[liar] for liar in liars) - earned[seed]
    return share(gains, earned)


REVENUE_OF_OPTIMUM = Ratio(
    name="revenue_of_optimum",
    figure="revenue",
    title="Revenue as a share of the optimum",
    caption="Revenue over the optimal welfare, both net of reserves and summed over the seeds.",
    form="{:.1%}",
    reference=0,
    estimate=_revenue_of_optimum,
)
RATIOS = (
    Ratio(
        name="revenue_of_vcg",
        figure="revenue_of_vcg",
        title="Revenue as a share of true VCG",
        caption="Revenue over that of VCG under full information, both summed over the seeds.",
        form="{:.1%}",
        reference=1,
        estimate=_revenue_of_vcg,
    ),
    REVENUE_OF_OPTIMUM,
    Ratio(
        name="gain_from_lying",
        figure="gain_from_lying",
        title="Gain from lying",
        caption="The liars' gain in true utility over the truthful run of the same seed, as a "
        "share of their utility in that run, both summed over the seeds.",
        form="{:+.1%}",
        reference=0,
        estimate=_gain_from_lying,
    ),
)
