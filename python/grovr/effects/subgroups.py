"""Effects in groups that were named in advance, and whether they differ by more than chance."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools
from grovr.core.estimate import PairedEstimate
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import in_tens
from grovr.data.pooling import SMALLER_GROUPS, pool_small_groups
from grovr.effects.fit import Fit

FEWEST_IN_ARM = 5


def effect_within(fit: Fit, rows: Bools, arm: int = 1) -> PairedEstimate:
    """The arm's effect in these rows. Any two from one fit can be subtracted."""
    return fit.scores.sample.paired(fit.scores.effect(arm, rows))


def subgroups(fit: Fit, labelled: pd.DataFrame, level: float = 0.95) -> Json:
    """For each column of groups: their effects, and each one's difference from everyone else's.

    A column's p-value is its least one times the number of differences (Bonferroni), so it is
    significant just when an adjusted interval leaves out zero. `p_adjusted` also allows for the
    number of columns (Holm). A row whose group is NaN is left out.
    """
    found = {
        str(name): _of_column(fit, shown_groups(fit, column), level)
        for name, column in labelled.items()
    }
    tested = sorted(
        (f for f in found.values() if f["p_value"] is not None), key=lambda f: f["p_value"]
    )
    adjusted = 0.0
    for rank, figures in enumerate(tested):
        adjusted = min(max(adjusted, (len(tested) - rank) * figures["p_value"]), 1.0)
        figures["p_adjusted"] = adjusted
    return found


def _of_column(fit: Fit, column: pd.Series, level: float) -> Json:
    arms, groups = fit.scores.arms[1:], _members(column)
    anyone = column.notna().to_numpy()
    # The audit counts everyone enrolled, and the difference must not count a handful.
    exact = not any(0 < (rows & ~fit.covered).sum() < FEWEST_PUBLISHED for rows in groups.values())
    sizes = {label: int((rows & fit.covered).sum()) for label, rows in groups.items()}
    compared = groups if len(groups) > 1 else {}
    tests = len(compared) if len(compared) > 2 else 1
    adjusted = 1 - (1 - level) / (tests * len(arms))
    by_arm: dict[Hashable, Json] = {}
    for arm, name in enumerate(arms, 1):
        effects = {label: effect_within(fit, rows, arm) for label, rows in groups.items()}
        differences = {
            label: effects[label] - effect_within(fit, anyone & ~rows, arm)
            for label, rows in compared.items()
        }
        least = min((each.p_value for each in differences.values()), default=None)
        by_arm[name] = {
            "groups": {
                label: effect.to_dict() | {"n": sizes[label] if exact else in_tens(sizes[label])}
                for label, effect in effects.items()
            },
            "differences": {k: each.to_dict(adjusted=adjusted) for k, each in differences.items()},
            "p_value": None if least is None else min(least * tests * len(arms), 1.0),
        }
    first, *others = by_arm.values()
    p_value = min(figures["p_value"] for figures in by_arm.values()) if compared else None
    top = dict.fromkeys(first) if others else first
    whole = bool(anyone[fit.covered].all())
    return top | {"p_value": p_value, "p_adjusted": None, "by_arm": by_arm, "whole": whole}


def _members(column: pd.Series) -> dict[str, Bools]:
    codes = column.cat.codes.to_numpy()
    return {str(label): codes == code for code, label in enumerate(column.cat.categories)}


def shown_groups(fit: Fit, column: pd.Series) -> pd.Series:
    """The column with groups too small to show pooled, or NaN if even together they are.

    Those left out are ten or more, since the total less the others gives them back.
    """
    found = _members(pool_small_groups(column))
    groups = {k: rows for k, rows in found.items() if k != SMALLER_GROUPS and _enough(fit, rows)}
    rest = np.any([np.zeros(len(column), bool), *(found[k] for k in found.keys() - groups)], axis=0)
    while groups and (rest & fit.covered).any() and (rest & fit.known).sum() < FEWEST_PUBLISHED:
        rest = rest | groups.pop(min(groups, key=lambda label: groups[label].sum()))
    if _enough(fit, rest):
        groups[SMALLER_GROUPS] = rest
    codes = np.select([*groups.values(), np.full(len(column), True)], [*range(len(groups)), -1])
    shown = pd.Categorical.from_codes(codes, pd.Index(list(groups)), ordered=True)
    return pd.Series(shown, column.index, name=column.name)


def _enough(fit: Fit, rows: Bools) -> bool:
    """Whether there are people enough, with some in every arm, in more than one cluster."""
    rows, scores = rows & fit.known, fit.scores
    if rows.sum() < FEWEST_PUBLISHED or np.ptp(scores.sample.clusters[rows]) == 0:
        return False
    if scores.assignment is None:
        return True
    in_arms = [rows & (scores.assignment.arm == arm) for arm in range(len(scores.arms))]
    clusters = scores.sample.clusters
    return all(each.sum() >= FEWEST_IN_ARM and np.ptp(clusters[each]) > 0 for each in in_arms)
