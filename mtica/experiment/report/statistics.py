"""Means, intervals and tests over seeds. A sample is one value for each seed."""

from typing import NamedTuple

import numpy as np
from scipy import stats

Sample = dict[int, float]

LEVEL = 0.05


class Interval(NamedTuple):
    """An estimate, and half the width of its 95% interval, which one seed does not give."""

    estimate: float
    margin: float | None


def spread(values: Sample) -> tuple[float, float | None]:
    """The mean and the sample standard deviation, which one run does not have."""
    sample = list(values.values())
    return float(np.mean(sample)), float(np.std(sample, ddof=1)) if sample[1:] else None


def mean_interval(values: Sample) -> Interval:
    """Student's interval for the mean."""
    (mean, deviation), seeds = spread(values), len(values)
    if deviation is None:
        return Interval(mean, None)
    return Interval(mean, float(stats.t.isf(LEVEL / 2, seeds - 1) * deviation / np.sqrt(seeds)))


def share(parts: Sample, wholes: Sample) -> Interval | None:
    """Sum over sum on the shared seeds, with the delta method's interval; None if that is over 0.

    A mean of ratios would be ruled by the seeds whose whole is at or near 0.
    """
    seeds = sorted(parts.keys() & wholes.keys())
    if (whole := sum(wholes[seed] for seed in seeds)) <= 0:
        return None
    ratio = sum(parts[seed] for seed in seeds) / whole
    residuals = {seed: (parts[seed] - ratio * wholes[seed]) * len(seeds) / whole for seed in seeds}
    return Interval(ratio, mean_interval(residuals).margin)


def compare(ours: Sample, baseline: Sample) -> tuple[float, float] | None:
    """The mean gain over the shared seeds, and the one-tailed Wilcoxon signed-rank p-value."""
    gains = np.array([ours[seed] - baseline[seed] for seed in ours.keys() & baseline.keys()])
    if not gains.size:
        return None
    # Wilcoxon's test drops ties.
    untied = gains[gains != 0]
    p = stats.wilcoxon(untied, alternative="greater").pvalue if untied.size else 1.0
    return float(gains.mean()), float(p)
