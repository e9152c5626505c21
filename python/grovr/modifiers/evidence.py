"""What a test of effect modification returns, and what it must offer."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from grovr.core.arrays import Floats
from grovr.modifiers.trial import Trial


@dataclass(frozen=True)
class Evidence:
    """One candidate's two-sided p-value, as its natural logarithm since p-values underflow."""

    log_p: float
    statistic: float = math.nan
    df: float = math.nan

    @property
    def p_value(self) -> float:
        return math.exp(self.log_p)

    @property
    def log10_p(self) -> float:
        return self.log_p / math.log(10)

    @classmethod
    def from_t(cls, statistic: float, df: float) -> "Evidence":
        return cls(float(log_tail(statistic, df)), statistic, df)


UNTESTABLE = Evidence(0.0, 0.0, 0.0)

# Tests one candidate's values. The built-in ones that have `screen()` are faster in two ways. It
# returns an optimistic normal score for every candidate at once, and those that fall short of the
# gate are not tested. The rest are tested with the gate as `level`, above which p may be rough.
type Conditional = Callable[[Floats], Evidence | float]

# Takes the trial and the columns to condition on (rows × k, where k may be 0).
type ModifierTest = Callable[[Trial, Floats], Conditional]


def log_tail(statistic: Floats | float, df: float) -> Floats:
    """The logarithm of the two-sided tail of Student's t."""
    size = np.abs(statistic)
    if math.isinf(df):
        return np.asarray(math.log(2) + special.log_ndtr(-size))
    tail = 2 * special.stdtr(df, -size)
    if np.min(tail) > 1e-300:
        return np.asarray(np.log(tail))
    # Where the tail underflows, the first term of its expansion is within 0.1%.
    far = np.maximum(size, 1)
    log_far = (
        (1 - df) / 2 * np.log1p(far**2 / df)
        - np.log(far * math.sqrt(df) / 2)
        - special.betaln(df / 2, 0.5)
    )
    return np.asarray(np.where(tail > 1e-300, np.log(np.maximum(tail, 1e-300)), log_far))
