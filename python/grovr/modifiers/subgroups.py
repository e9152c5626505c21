"""The effect inside and outside the subgroup that a selected candidate marks."""

import math
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.estimate import Estimate
from grovr.core.levels import level_name
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import shortest_from
from grovr.data.encoding import Column, moment
from grovr.modifiers.regression import Regression
from grovr.modifiers.sandwich import Sandwich
from grovr.modifiers.trial import Trial


@dataclass(frozen=True)
class Subgroup:
    """The rows that meet a `condition` on one candidate, and the average effect among them."""

    condition: str
    n: int
    effect: Estimate


def subgroups(
    trial: Trial, sandwich: Sandwich, values: Floats, kind: Column | None
) -> tuple[Subgroup, Subgroup]:
    """Inside and outside. Rows where the candidate is missing are in neither."""
    inside, conditions = _split(values, kind)
    groups = [inside, ~inside & ~np.isnan(values), np.isnan(values)]
    treated = 1.0 if trial.treatment is None else trial.treatment
    intercepts = [] if trial.treatment is None else [group * 1.0 for group in groups]

    def subgroup(side: int) -> Subgroup:
        others = [group * treated for group in groups if group is not groups[side]]
        contrast = Regression(trial, intercepts + others).coefficient(groups[side] * treated)
        effect = Estimate(math.nan if contrast is None else contrast.estimate, math.nan)
        if contrast is not None and (variance := sandwich.variance(contrast)) is not None:
            effect = Estimate(contrast.estimate, math.sqrt(variance.value), variance.df)
        return Subgroup(conditions[side], int(groups[side].sum()), effect)

    return subgroup(0), subgroup(1)


def _split(values: Floats, kind: Column | None) -> tuple[Bools, tuple[str, str]]:
    """Yes or no for an indicator, active or not for an atom, and otherwise at the median."""
    seen = values[~np.isnan(values)]
    cut = min(np.quantile(seen, 0.5, method="lower"), seen[seen < seen.max()].max())
    if kind and kind.kind == "date":
        day = str(moment(cut)).removesuffix(" 00:00:00")
        return values > cut, (f"after {day}", f"on or before {day}")
    if kind and kind.kind == "ordered":
        shown = repr(kind.levels[int(cut)])
    elif ((seen == 0) | (seen == 1)).all():
        return values == 1, ("yes", "no")
    elif np.mean(seen == 0) >= 0.5:
        return np.abs(values) > 0, ("not zero", "zero")
    else:
        shared = (seen == cut).sum() >= FEWEST_PUBLISHED
        shown = level_name(shortest_from(cut, seen[seen > cut].min(), digits=6 if shared else 1))
    return values > cut, (f"above {shown}", f"at most {shown}")
