"""Any allocation as each row's chance of treatment, and the scores that it is judged by."""

from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from grovr.core.arms import ARM_WORDS
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.levels import level_key
from grovr.data.inputs import Rows
from grovr.io.values import first_rows
from grovr.rules.tree import PolicyTree


def read_scores(rows: Rows, Gamma: TableLike) -> tuple[Floats, list[Hashable]]:
    """The control and treated scores, in that order, with their labels."""
    scores, labels = rows.matrix(Gamma, "Gamma")
    if len(labels) != 2:
        raise InputError(
            f"Gamma must have two columns, control then treated; it has {len(labels)}. "
            "Audit one treatment against the control at a time."
        )
    if [ARM_WORDS.get(level_key(label)) for label in labels] == [1, 0]:
        return scores[:, ::-1], labels[::-1]
    return scores, labels


def per_row(rows: Rows, values: VectorLike, name: str) -> Floats:
    """A column of numbers, or one number for everyone."""
    return rows.numbers(np.full(len(rows), values) if np.isscalar(values) else values, name)


def chances(rows: Rows, values: VectorLike, name: str, labels: Sequence[Hashable] = ()) -> Floats:
    """Decisions given as the scores' labels, as 0/1 or yes/no, or as chances of treatment."""
    series = rows.complete(np.full(len(rows), values) if np.isscalar(values) else values, name)
    codes, uniques = pd.factorize(series)
    for words in ({level_key(label): arm for arm, label in enumerate(labels)}, ARM_WORDS):
        if all(level_key(value) in words for value in uniques):
            return np.array([words[level_key(value)] for value in uniques], dtype=np.float64)[codes]
    numbers = pd.to_numeric(series, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    faulty = ~((numbers >= 0) & (numbers <= 1))
    if faulty.any():
        named = "".join(f"{label!r}, " for label in labels if level_key(label) not in ("0", "1"))
        raise InputError(
            f"{name} must hold {named}0 and 1, yes and no, or chances between 0 and 1, but has "
            f"{first_rows(series, faulty)}."
        )
    return numbers


def top_share(priority: Floats, weights: Floats, share: float) -> Floats:
    """Treat the highest priorities up to a weighted `share`. Ties at the edge draw lots."""
    check_number("share", share, 0, 1)
    _, rank = np.unique(-priority, return_inverse=True)
    mass = np.bincount(rank, weights)
    room = share * mass.sum() - (np.cumsum(mass) - mass)
    treated: Floats = np.clip(np.divide(room, mass, out=np.sign(room), where=mass > 0), 0, 1)
    return treated.round(9)[rank]


def treating_position(tree: PolicyTree, labels: Sequence[object]) -> int:
    """The position of the tree's action that treats."""
    if len(tree.actions) != 2:
        raise InputError(f"The audit needs a rule with two actions; this has {len(tree.actions)}.")
    keys = [level_key(action) for action in tree.actions]
    backwards = keys[::-1] == [level_key(label) for label in labels]
    return 0 if backwards or [ARM_WORDS.get(key) for key in keys] == [1, 0] else 1
