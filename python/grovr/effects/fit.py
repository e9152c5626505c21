"""What every design gives back."""

from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.effects.cohort import Cohort, Fitting

POOR_OVERLAP = "Overlap is too poor to support the average effect, or any rule."
FAILED_ADJUSTMENT = (
    "Adjustment failed: after weighting, the arms still differ in covariates that predict the "
    "outcome, by enough to move the estimate."
)


@dataclass(frozen=True)
class Comparison:
    """The diagnostics of one arm against the control. `bias` is None where none can be left."""

    overlap: Json
    overlap_effect: Estimate | None
    calibration: Json
    importance: dict[str, float]
    bias: Estimate | None = None
    failed: bool = False


@dataclass(frozen=True, kw_only=True)
class Fit:
    """One outcome's scores for everyone enrolled. Rows that it does not cover have weight 0.

    `values` is the outcome as it was scored, NaN where it is unknown. `predicted` holds
    out-of-sample effects, by row and arm but for the control. `left_out` counts the rows not
    covered, by the reason. `nuisances` holds the arrays from which R can recompute the scores by
    `method`, and `figures` what one design alone has to report.
    """

    scores: Scores
    values: Floats
    predicted: Floats
    propensities: Floats
    comparisons: tuple[Comparison, ...]
    kind: str
    sd: float
    left_out: dict[str, int]
    method: str
    nuisances: dict[str, Floats]
    learners: dict[str, dict[str, float]] = field(default_factory=dict)
    # For an outcome that is a chance: the values that stand for no event and for the event.
    ends: tuple[float, float] | None = None
    figures: Json = field(default_factory=dict)
    received: "Fit | None" = None
    forests: tuple[Any, ...] = ()

    @property
    def covered(self) -> Bools:
        return self.scores.sample.weights > 0

    @property
    def known(self) -> Bools:
        return self.covered & ~np.isnan(self.values)

    @property
    def take_up(self) -> Floats | None:
        """Each row's out-of-sample chance of taking the treatment, if it is put in each arm."""
        return None if self.received is None else self.received.nuisances["means"].clip(0, 1)

    @property
    def no_rule(self) -> str | None:
        """Why no rule may be recommended, if that is so."""
        if any(comparison.overlap["poor"] for comparison in self.comparisons):
            return POOR_OVERLAP
        return FAILED_ADJUSTMENT if any(each.failed for each in self.comparisons) else None


class Design(Protocol):
    """One way from an outcome to its scores."""

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit: ...
