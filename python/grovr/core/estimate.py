"""An estimate with its standard error, and the weighted cluster-robust means behind most."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.result import Result

# (2z² + 1) / 3z² near z = 2: this much of the third moment over the second gives the limits of the
# Cornish–Fisher expansion for a t statistic, and for a count those of the mid-p interval.
SLOPE_FOR_SKEW = 0.75
# The skew is itself estimated, so the variance that it implies is never under this share.
LEAST_FLOOR = 0.4


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A point estimate and its standard error.

    Intervals are normal, as in grf, unless `df` gives the degrees of freedom of a t distribution.
    A rare or skewed outcome's variance grows with its mean. Then, as in Wilson's interval, a value
    is tested with the variance that it implies: `slope` more for each unit above the estimate, and
    never less than the share `floor` of the estimate's own.
    """

    estimate: float
    std_err: float
    df: float = math.inf
    slope: float = 0.0
    floor: float = 0.0

    def critical_value(self, level: float = 0.95) -> float:
        """The multiple of the standard error that a symmetric interval spans on each side."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level}.")
        if math.isinf(self.df):
            return NormalDist().inv_cdf((1 + level) / 2)
        from scipy.special import stdtrit

        return float(stdtrit(self.df, (1 + level) / 2))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The two-sided confidence interval."""
        critical = self.critical_value(level)
        margin, lean = critical * self.std_err, critical**2 * self.slope / 2
        reach, least = math.hypot(margin, lean), margin * math.sqrt(self.floor)
        return self.estimate - max(reach - lean, least), self.estimate + max(reach + lean, least)

    @property
    def p_value(self) -> float:
        """Two-sided, against zero. It is under 0.05 just when the 95% interval leaves zero out."""
        from scipy.special import stdtr

        variance = max(self.std_err**2 - self.slope * self.estimate, self.floor * self.std_err**2)
        if variance == 0:
            return float(self.estimate == 0)
        return float(2 * stdtr(self.df, -abs(self.estimate) / math.sqrt(variance)))

    def excludes_zero(self, level: float = 0.95) -> bool:
        low, high = self.conf_int(level)
        return low > 0 or high < 0

    def scaled(self, factor: float) -> "Estimate":
        """The same estimate and interval in other units, or with the other sign."""
        spread, slope = abs(factor) * self.std_err, factor * self.slope
        return Estimate(factor * self.estimate, spread, self.df, slope, self.floor)

    def shifted(self, amount: float) -> "Estimate":
        return Estimate(self.estimate + amount, self.std_err, self.df, self.slope, self.floor)

    def __sub__(self, other: "Estimate") -> "Estimate":
        raise InputError(
            "Only estimates from one fit can be subtracted, such as two subgroups' effects: the "
            "difference's standard error depends on the rows and clusters that they share."
        )

    def to_dict(self, level: float = 0.95, *, adjusted: float | None = None) -> dict[str, float]:
        """The figures with the interval at `level`, and a second at the `adjusted` level."""
        figures = {"estimate": self.estimate, "std_err": self.std_err}
        figures["ci_low"], figures["ci_high"] = self.conf_int(level)
        if adjusted is not None:
            figures["adjusted_low"], figures["adjusted_high"] = self.conf_int(adjusted)
        return figures

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()])

    def __repr__(self) -> str:
        low, high = self.conf_int()
        return f"{self.estimate:.5g} (SE {self.std_err:.4g}, 95% CI {low:.5g} to {high:.5g})"


def estimates_frame(estimates: Mapping[str, Estimate], level: float = 0.95) -> pd.DataFrame:
    """One row for each named estimate."""
    return pd.DataFrame.from_dict({k: v.to_dict(level) for k, v in estimates.items()}, "index")


@dataclass(frozen=True)
class Statistic:
    """A value with each row's influence on it, so that differences stay paired.

    `moments` are the second and third that the noise of its rows is expected to give it.
    """

    value: float
    influence: Floats
    df: float
    moments: tuple[float, float] = (0.0, 0.0)

    def __sub__(self, other: "Statistic") -> "Statistic":
        moments = self.moments[0] + other.moments[0], self.moments[1] - other.moments[1]
        influence, df = self.influence - other.influence, min(self.df, other.df)
        return Statistic(self.value - other.value, influence, df, moments)


@dataclass(frozen=True)
class Sample:
    """Rows with their weights and cluster codes: the one weighting rule for every evaluation."""

    weights: Floats
    clusters: Ints

    @classmethod
    def of(cls, rows: int, weights: Floats | None = None, clusters: Ints | None = None) -> "Sample":
        return cls(
            np.ones(rows) if weights is None else weights,
            np.arange(rows) if clusters is None else clusters,
        )

    def take(self, rows: Ints | Bools) -> "Sample":
        return Sample(self.weights[rows], self.clusters[rows])

    def average(self, values: Floats | Bools) -> float:
        return float(np.average(values, weights=self.weights))

    def mean(self, values: Floats | Bools, within: Bools | None = None) -> Statistic:
        """The weighted mean of `values`, over all rows or those `within` a group.

        Residuals get the CR2 correction, 1/sqrt(1 − the cluster's share of the weight), and the
        degrees of freedom are the effective number of clusters less one. With equal weights and
        no clusters this is the t interval. One cluster alone has a NaN standard error.
        """
        weights = self.weights if within is None else self.weights * within
        total = weights.sum()
        if total <= 0:
            return Statistic(math.nan, np.full(len(weights), np.nan), math.nan)
        shares = weights / total
        value = float((shares * values).sum())
        leverage = np.bincount(self.clusters, shares)
        if leverage.max() > 1 - 1e-9:
            return Statistic(value, np.full(len(weights), np.nan), math.nan)
        influence = shares * (values - value) / np.sqrt(1 - leverage)[self.clusters]
        return Statistic(value, influence, max(1 / float((leverage**2).sum()) - 1, 1.0))

    def estimate(self, statistic: Statistic) -> Estimate:
        """The statistic with its cluster-robust standard error."""
        by_cluster = np.bincount(self.clusters, statistic.influence)
        variance, (second, third) = float((by_cluster**2).sum()), statistic.moments
        if not (third and variance > 0):
            return Estimate(statistic.value, math.sqrt(variance), statistic.df)
        # Noise that pulls against the skew comes from another arm, and does not shrink with it.
        against = float((by_cluster[by_cluster * third < 0] ** 2).sum()) / variance
        slope, floor = SLOPE_FOR_SKEW * third / second, max(against, LEAST_FLOOR)
        return Estimate(statistic.value, math.sqrt(variance), statistic.df, slope, floor)

    def paired(self, statistic: Statistic) -> "PairedEstimate":
        """An estimate from which others of this sample can be subtracted."""
        return PairedEstimate(**vars(self.estimate(statistic)), statistic=statistic, sample=self)

    def estimate_mean(self, values: Floats | Bools, within: Bools | None = None) -> Estimate:
        return self.estimate(self.mean(values, within))


@dataclass(frozen=True, repr=False, kw_only=True)
class PairedEstimate(Estimate):
    """An estimate that remembers its rows, so that `a - b` allows for all that the two share."""

    statistic: Statistic = field(compare=False)
    sample: Sample = field(compare=False)

    def __sub__(self, other: Estimate) -> Estimate:
        if not isinstance(other, PairedEstimate) or other.sample is not self.sample:
            return super().__sub__(other)
        difference = replace(self.statistic - other.statistic, value=self.estimate - other.estimate)
        return self.sample.paired(difference)
