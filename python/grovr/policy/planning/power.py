"""The number of units at which a test has a given power."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, stdtrit
from scipy.stats import multivariate_normal

from grovr.core.arrays import Floats
from grovr.core.errors import LimitError
from grovr.policy.planning.noise import Noise

MOST_UNITS = 1e10


@dataclass(frozen=True)
class Targeting:
    """A rule that treats `share`, and beats by `gain` the best that is done without telling apart.

    `average` is the net effect of treating everyone. With a `budget`, the share is all that is
    affordable, so the rule's rivals are no one and a lottery. Otherwise, no one and everyone.
    """

    gain: float
    share: float
    average: float
    budget: bool

    @property
    def rival_share(self) -> float:
        return self.share if self.budget else 1.0

    @property
    def parts(self) -> Floats:
        """The average effect's two parts: among those whom the rule treats, and the rest."""
        treated = self.gain + max(self.rival_share * self.average, 0)
        return np.array([treated, self.average - treated])

    @property
    def contrasts(self) -> Floats:
        """From those parts to the rule's gain over each rival."""
        return np.array([[1, 0], [1 - self.rival_share, -self.rival_share]])


def power_for_effect(effect: float, noise: Noise, units: float, level: float) -> float:
    size = abs(effect) * math.sqrt(units / (noise.own + noise.shared))
    return float(ndtr(_margins(np.array(size), units, level)))


def power_for_rule(rule: Targeting, noise: Noise, units: float, level: float) -> float:
    """The chance that a rule fixed beforehand is shown to beat both of its rivals."""
    covariance = rule.contrasts @ noise.of_sides(rule.share) @ rule.contrasts.T / units
    errors = np.sqrt(np.diag(covariance))
    margins = _margins(rule.contrasts @ rule.parts / errors, units, level)
    correlation = covariance / np.outer(errors, errors)
    return float(multivariate_normal.cdf(margins, cov=correlation, allow_singular=True))


def _margins(sizes: Floats, units: float, level: float) -> Floats:
    """How far t statistics of these sizes are expected to clear the test, in their own SDs."""
    critical = stdtrit(units - 2, (1 + level) / 2)
    margins: Floats = (sizes - critical) / math.sqrt(1 + critical**2 / (2 * (units - 2)))
    return margins


def units_for(power: float, power_at: Callable[[float], float], fewest: int) -> float:
    if power_at(fewest) >= power:
        return fewest
    if power_at(MOST_UNITS) < power:
        raise LimitError("No trial could show so small a difference. Check its units.")
    ends = math.log(fewest), math.log(MOST_UNITS)
    return math.exp(brentq(lambda x: power_at(math.exp(x)) - power, *ends))
