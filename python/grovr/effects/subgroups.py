"""Effects in groups that were named in advance, and whether they differ by more than chance."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools
from grovr.core.estimate import PairedEstimate
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.effects.fit import Fit

POOLED = "(smaller groups)"
FEWEST_IN_ARM = 5


def effect_within(fit: Fit, rows: Bools, arm: int = 1) -> PairedEstimate:
    """The arm's effect in these rows. Any two from one fit can be subtracted."""
    return fit.scores.sample.paired(fit.scores.effect(arm, rows))


def subgroups(fit: Fit, labelled: pd.DataFrame, level: float = 0.95) -> Json:
    """For each column of groups: their effects, and each one's difference from everyone else's.

    A column's p-value is its least one times the number of differences (Bonferroni), so it is
    significant just when an adjusted interval leaves out zero. `p_adjusted` also allows for the
    number of columns (Holm).
    """
    found = {
        str(name): _of_column(fit, _groups(fit, column), level) for name, column in labelled.items()
    }
    tested = sorted(
        (f for f in found.values() if f["p_value"] is not None), key=lambda f: f["p_value"]
    )
    adjusted = 0.0
    for rank, figures in enumerate(tested):
        adjusted = min(max(adjusted, (len(tested) - rank) * figures["p_value"]), 1.0)
        figures["p_adjusted"] = adjusted
    return found


def _of_column(fit: Fit, groups: dict[str, Bools], level: float) -> Json:
    arms = fit.scores.arms[1:]
    compared = groups if len(groups) > 1 else {}
    tests = len(compared) if len(compared) > 2 else 1
    adjusted = 1 - (1 - level) / (tests * len(arms))
    by_arm: dict[Hashable, Json] = {}
    for arm, name in enumerate(arms, 1):
        effects = {label: effect_within(fit, rows, arm) for label, rows in groups.items()}
        differences = {
            label: effects[label] - effect_within(fit, ~rows, arm)
            for label, rows in compared.items()
        }
        least = min((each.p_value for each in differences.values()), default=None)
        by_arm[name] = {
            "groups": {
                label: effect.to_dict() | {"n": int((groups[label] & fit.covered).sum())}
                for label, effect in effects.items()
            },
            "differences": {k: each.to_dict(adjusted=adjusted) for k, each in differences.items()},
            "p_value": None if least is None else min(least * tests * len(arms), 1.0),
        }
    first, *others = by_arm.values()
    p_value = min(figures["p_value"] for figures in by_arm.values()) if compared else None
    top = dict.fromkeys(first) if others else first
    return top | {"p_value": p_value, "p_adjusted": None, "by_arm": by_arm}


def _groups(fit: Fit, column: pd.Series) -> dict[str, Bools]:
    """Groups too small to show are pooled, with others until none can be found by subtraction."""
    codes, labels = column.cat.codes.to_numpy(), map(str, column.cat.categories)
    groups = {label: codes == code for code, label in enumerate(labels)}
    groups = {label: rows for label, rows in groups.items() if _enough(fit, rows)}
    while (rest := ~np.any([~fit.covered, *groups.values()], axis=0)).any():
        if _enough(fit, rest) or not groups:
            return groups | {POOLED: rest}
        del groups[min(groups, key=lambda label: groups[label].sum())]
    return groups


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
