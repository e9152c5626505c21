"""An estimate with its standard error, and the weighted cluster-robust means behind most."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.result import Result


@dataclass(frozen=True, repr=False)
class Estimate(Result):
    """A point estimate and its standard error.

    Intervals are normal, as in grf, unless `df` gives the degrees of freedom of a t distribution.
    """

    estimate: float
    std_err: float
    df: float = math.inf

    def critical_value(self, level: float = 0.95) -> float:
        """The multiple of the standard error that a two-sided interval spans on each side."""
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, such as 0.95; got {level}.")
        if math.isinf(self.df):
            return NormalDist().inv_cdf((1 + level) / 2)
        from scipy.special import stdtrit

        return float(stdtrit(self.df, (1 + level) / 2))

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """The two-sided confidence interval."""
        margin = self.critical_value(level) * self.std_err
        return self.estimate - margin, self.estimate + margin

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
    """A value with each row's influence on it, so that differences stay paired."""

    value: float
    influence: Floats
    df: float

    def __sub__(self, other: "Statistic") -> "Statistic":
        return Statistic(
            self.value - other.value, self.influence - other.influence, min(self.df, other.df)
        )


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
        return Estimate(statistic.value, math.sqrt((by_cluster**2).sum()), statistic.df)

    def estimate_mean(self, values: Floats | Bools, within: Bools | None = None) -> Estimate:
        return self.estimate(self.mean(values, within))
