"""Intervals that hold across groups at once, and that stay sound for shares near 0 or 1."""

import math
from dataclasses import asdict, dataclass, replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.estimate import Estimate, Sample, Statistic


@dataclass(frozen=True)
class Interval:
    """An estimate with its limits, which are NaN where the data give none."""

    estimate: float
    std_err: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan

    def to_dict(self) -> dict[str, float]:
        return asdict(self)


def simultaneous(level: float, comparisons: int) -> float:
    """The level of each interval that lets all hold at `level` (Šidák, for any correlation)."""
    return float(level ** (1 / max(comparisons, 1)))


def t_interval(sample: Sample, statistic: Statistic, level: float, added: float = 0) -> Interval:
    """`added` is variance that the statistic's influence does not show."""
    estimate = sample.estimate(statistic)
    if added:
        estimate = replace(estimate, std_err=math.sqrt(estimate.std_err**2 + added))
    # A group's skew is largely noise, so it may lengthen one side but shortens neither.
    figures = replace(estimate, floor=1.0).to_dict(level)
    return Interval(*(figures[name] for name in ("estimate", "std_err", "ci_low", "ci_high")))


def share_interval(sample: Sample, share: Statistic, level: float) -> Interval:
    """Wilson's interval at the effective sample size, so that 0 of 30 is not called certain."""
    estimate = sample.estimate(share)
    p, se = min(max(estimate.estimate, 0.0), 1.0), estimate.std_err
    if math.isnan(se):
        return Interval(p)
    unanimous = p * (1 - p) < 1e-12
    inverse_size = 1 / (share.df + 1) if unanimous else se**2 / (p * (1 - p))
    k = estimate.critical_value(level) ** 2 * inverse_size
    centre, margin = p + k / 2, math.sqrt(k * p * (1 - p) + k**2 / 4)
    low, high = (centre - margin) / (1 + k), (centre + margin) / (1 + k)
    return Interval(p, se, min(max(low, 0.0), p), max(min(high, 1.0), p))


def compare_shares(
    sample: Sample, first: Statistic, second: Statistic, level: float
) -> tuple[Interval, Interval]:
    """The difference and the ratio of two shares, from their Wilson limits (Newcombe's method)."""
    a, b = share_interval(sample, first, level), share_interval(sample, second, level)
    paired: Estimate = sample.estimate(first - second)
    spread = 2 * a.std_err * b.std_err
    # Groups that share clusters are correlated.
    r = (a.std_err**2 + b.std_err**2 - paired.std_err**2) / spread if spread > 1e-20 else 0.0

    def limits(x: Floats, y: Floats) -> Floats:
        # How far each share reaches in the direction that lowers, then raises, x − y.
        u, v = np.abs(x[1:] - x[0]), np.abs(y[:0:-1] - y[0])
        reach = np.sqrt(np.maximum(u**2 + v**2 - 2 * r * u * v, 0))
        return np.asarray(x[0] - y[0] + reach * [-1, 1])

    x, y = (np.array([share.estimate, share.ci_low, share.ci_high]) for share in (a, b))
    gap = Interval(a.estimate - b.estimate, paired.std_err, *limits(x, y).tolist())
    if not (x[1] > 0 and y[1] > 0):
        return gap, Interval(a.estimate / b.estimate if b.estimate > 0 else math.nan)
    ratio_limits = np.exp(limits(np.log(x), np.log(y))).tolist()
    return gap, Interval(a.estimate / b.estimate, math.nan, *ratio_limits)
