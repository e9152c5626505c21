"""grf's average effects, with each row's influence on them and a check for confounding."""

import math
import warnings
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import GrovrWarning
from grovr.core.estimate import Estimate, PairedEstimate, Sample, Statistic
from grovr.core.leftover import leftover_bias, moves_estimate
from grovr_bridge.calls import OWN_FILES


@dataclass(frozen=True, repr=False, kw_only=True)
class Average(PairedEstimate):
    """A forest's average effect. `corrected` is None unless the forest left confounding in."""

    corrected: Estimate | None = None

    @classmethod
    def of(
        cls,
        sample: Sample,
        rows: Ints,
        influence: Floats,
        estimate: float,
        std_err: float | None = None,
    ) -> "Average":
        """From the influence of some `rows`, which also gives the error when there is none."""
        count, spread = len(np.unique(sample.clusters[rows])), np.zeros(len(sample.weights))
        spread[rows] = influence * math.sqrt(count / (count - 1))  # grf's small-sample factor.
        statistic = Statistic(estimate, spread, math.inf)
        std_err = sample.estimate(statistic).std_err if std_err is None else std_err
        return cls(estimate, std_err, statistic=statistic, sample=sample)

    def to_frame(self) -> pd.DataFrame:
        more = {} if self.corrected is None else self.corrected.to_dict()
        return super().to_frame().assign(**{f"corrected_{name}": x for name, x in more.items()})

    def __repr__(self) -> str:
        more = "" if self.corrected is None else f"; confounded, corrected {self.corrected!r}"
        return super().__repr__() + more


def with_corrections(
    averages: list[Average],
    X: Floats,
    arm: Ints,
    residuals: Floats,
    chances: Floats,
    sample: Sample,
    target: str,
) -> list[Average]:
    """Each arm's average, corrected where the covariates are still unbalanced enough to matter."""
    chances = chances.clip(1e-6, 1)
    tilts = {"control": chances[:, 0], "treated": chances[:, 1], "overlap": chances.prod(axis=1)}
    sample = replace(sample, weights=sample.weights * tilts.get(target, 1))
    checked = []
    for average, bias in zip(
        averages, leftover_bias(X, arm, residuals, chances, sample), strict=True
    ):
        if moves_estimate(bias, average):
            warnings.warn(
                f"The covariates still predict treatment after the forests' adjustment, so the "
                f"average effect of {average.estimate:.4g} is biased. Corrected for that, it is "
                f"{(corrected := average.shifted(-bias.estimate))!r}. A study adjusts in full.",
                GrovrWarning,
                skip_file_prefixes=OWN_FILES,
            )
            average = replace(average, corrected=corrected)
        checked.append(average)
    return checked


def influence_on_mean(scores: Floats, weights: Floats) -> Floats:
    influence: Floats = weights / weights.sum() * (scores - np.average(scores, weights=weights))
    return influence


def influence_on_target(
    target: str, y: Floats, w: Floats, w_hat: Floats, effects: Floats, weights: Floats
) -> Floats:
    """On the effect among the "treated", the "control" or the "overlap" rows. `y` is Y − Ŷ."""
    influence: Floats
    if target == "overlap":
        y, w = (values - np.average(values, weights=weights) for values in (y, w - w_hat))
        shares = weights * w / (weights * w**2).sum()
        influence = shares * (y - w * (shares @ y))
    else:
        inside, chance = (w == 1, w_hat) if target == "treated" else (w == 0, 1 - w_hat)
        own, other = weights * inside, weights * ~inside * chance / np.where(inside, 1, 1 - chance)
        own, other = own / own.sum(), other / other.sum()
        parts = own * effects + (own + other) * (2 * w - 1) * (y - (w - w_hat) * effects)
        influence = parts - own * parts.sum()
    return influence
