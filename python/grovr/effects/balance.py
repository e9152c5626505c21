"""Who is in each arm, and how alike the arms are before and after weighting."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import in_steps, round_step
from grovr.data.encoding import Column
from grovr.data.groups import MISSING
from grovr.data.pooling import AND_OTHERS, SMALLER_GROUPS, pool_small_groups
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.propensity import propensities

RARER, AND_RARER = "(rarer levels)", " (and rarer levels)"


@dataclass(frozen=True)
class Trait:
    """A numeric covariate, or the indicator of one `level` of any covariate."""

    column: Column
    level: str | None
    values: Floats

    @property
    def names(self) -> Json:
        return {"covariate": self.column.name, "level": self.level}


def describe(cohort: Cohort, fitting: Fitting) -> Json:
    """The `baseline` table by arm and the `balance` of each arm against the control.

    This fits the propensities, which the cohort then keeps for every outcome.
    """
    assigned, arm, weights = propensities(cohort, fitting), cohort.treatment, cohort.sample.weights
    chance = assigned.values[np.arange(len(arm)), arm]
    usable = assigned.comparable & (chance > 0)
    weighted = np.divide(weights, chance, out=np.zeros(len(arm)), where=usable)
    traits = list(_traits(cohort, arm))
    exact = {(t.column.name, t.level) for t in traits if not _is_spike(t, cohort.in_arm.T > 0)}
    hidden = [t for t in _traits(cohort, 0 * arm) if (t.column.name, t.level) not in exact]
    order = {column.name: place for place, column in enumerate(cohort.encoding.columns)}
    listed = [t for t in traits if (t.column.name, t.level) in exact] + hidden
    balance = []
    for trait in sorted(listed, key=lambda trait: order[trait.column.name]):
        for code, name in enumerate(cohort.arms[1:], 1):
            sides = arm == code, arm == 0
            found, sd = _differences(trait.values, *sides, weights, weighted)
            if (trait.column.name, trait.level) not in exact:
                # An exact difference would count the handful in one arm, but a large one matters.
                step = _ten_people(trait.values, *sides, sd)
                if not abs(found[0]) >= step:
                    continue
                found = in_steps(found, step)
            balance.append(trait.names | {"arm": name, "before": found[0], "after": found[1]})
    baseline = [
        trait.names
        | {"kind": "share" if trait.level else trait.column.kind}
        | {"arms": {name: _cell(trait, weights * (arm == a)) for a, name in enumerate(cohort.arms)}}
        for trait in traits
        if (trait.column.name, trait.level) in exact
    ]
    return {"baseline": baseline, "balance": balance}


def lost_against_completers(cohort: Cohort, lost: Bools) -> list[Json] | None:
    """Standardised differences, the lost less the completers, if enough were lost to say."""
    if lost.sum() < FEWEST_PUBLISHED:
        return None
    weights, found = cohort.sample.weights, []
    for trait in _traits(cohort, lost.astype(np.intp)):
        if _is_spike(trait, [lost, ~lost]):
            continue
        means = (_cell(trait, weights * rows)["mean"] for rows in (~lost, lost))
        (difference,), _ = _differences(trait.values, lost, ~lost, weights)
        figures = dict(zip(("completers", "lost"), means, strict=True))
        found.append(trait.names | figures | {"difference": difference})
    return found


def _traits(cohort: Cohort, group: Ints) -> Iterator[Trait]:
    """What can be published of each covariate, in a table with a column for each `group`."""
    start = 0
    for column in cohort.encoding.columns:
        block = cohort.covariates[:, start : start + len(column.features)]
        start += len(column.features)
        missing, names = np.isnan(block[:, 0]), list(column.levels)
        values: Floats | Ints = np.nan_to_num(block[:, 0])
        if column.kind == "category" and len(names) != 2:
            values = np.nan_to_num(block).argmax(axis=1)
        elif not names and len(distinct := np.unique(values[~missing])) <= 2:
            words = ["false", "true"] if column.kind == "boolean" else None
            names = [words[int(x)] if words else f"{x:g}" for x in distinct]
            values = np.searchsorted(distinct, values)
        elif not names:
            yield Trait(column, None, block[:, 0])
            if _smallest_cells(missing.astype(np.intp), group, 2).min() >= FEWEST_PUBLISHED:
                yield Trait(column, MISSING, missing.astype(np.float64))
            continue
        codes = np.where(missing, len(names), values).astype(np.intp)
        yield from _levels(column, [*names, MISSING], codes, group)


def _smallest_cells(codes: Ints, group: Ints, levels: int) -> Ints:
    """For each level, the fewest rows that any group has of it."""
    counts = [np.bincount(codes[group == each], minlength=levels) for each in np.unique(group)]
    return np.asarray(np.min(counts, axis=0))


def _levels(column: Column, names: list[str], codes: Ints, group: Ints) -> Iterator[Trait]:
    """Rare levels are pooled, with enough others that none can be found by subtraction."""
    pooled = pool_small_groups(pd.Series(np.array(names)[codes], dtype=_in_order(names)))
    names, codes = list(pooled.cat.categories), pooled.cat.codes.to_numpy()
    smallest = _smallest_cells(codes, group, len(names))
    large = np.flatnonzero(smallest >= FEWEST_PUBLISHED).tolist()
    shown = [level for level in large if names[level] != SMALLER_GROUPS]
    rest, label = ~np.isin(codes, shown), RARER
    if shown and rest.any() and _smallest_cells(rest * 1, group, 2)[1] < FEWEST_PUBLISHED:
        shown.remove(least := min(shown, key=smallest.__getitem__))
        rest, label = rest | (codes == least), names[least].removesuffix(AND_OTHERS) + AND_RARER
    if len(shown) == 2 and not rest.any():  # One of them says it all.
        del shown[names[shown[1]].endswith(AND_OTHERS)]
    for level in shown if len(names) > 1 else ():
        yield Trait(column, names[level], (codes == level).astype(np.float64))
    if shown and rest.any():
        yield Trait(column, label, rest.astype(np.float64))


def _in_order(names: list[str]) -> pd.CategoricalDtype:
    return pd.CategoricalDtype(list(dict.fromkeys(names)))


def _is_spike(trait: Trait, groups: Iterable[Bools]) -> bool:
    """Whether some group's mean would rest on a handful: the rest have no value, or the same."""
    for rows in () if trait.level else groups:
        known = trait.values[rows & ~np.isnan(trait.values)]
        if len(known) < FEWEST_PUBLISHED:
            return True
        if 0 < (known != np.median(known)).sum() < min(FEWEST_PUBLISHED, len(known) / 2):
            return True
    return False


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and variance of the known values, or NaN if those are too few."""
    rows = (weights > 0) & ~np.isnan(values)
    if rows.sum() < FEWEST_PUBLISHED:
        return np.nan, np.nan
    values, weights = values[rows], weights[rows]
    return float(np.average(values, weights=weights)), float(np.cov(values, aweights=weights))


def _cell(trait: Trait, weights: Floats) -> Json:
    mean, variance = _moments(trait.values, weights)
    return {"mean": mean, "sd": None if trait.level else np.sqrt(variance)}


def _differences(
    values: Floats, one: Bools, other: Bools, *weightings: Floats
) -> tuple[Floats, float]:
    """The difference in means under each weighting, in pooled SDs under the first; and that SD."""
    found = np.array([[_moments(values, w * rows) for rows in (one, other)] for w in weightings])
    sd = np.sqrt(found[0, :, 1].mean()) or np.sqrt(_moments(values, weightings[0])[1]) or 1.0
    return (found[:, 0, 0] - found[:, 1, 0]) / sd, sd


def _ten_people(values: Floats, one: Bools, other: Bools, sd: float) -> float:
    """A round step, at least as large as ten people could move a difference in SDs."""
    moved = FEWEST_PUBLISHED * (np.nanmax(values) - np.nanmin(values)) / sd
    return round_step(moved / min(one.sum(), other.sum())) if moved > 0 else np.inf
