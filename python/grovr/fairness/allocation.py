"""Any allocation as each row's chance of treatment."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from grovr.core.arms import ARM_WORDS, control_position, match_arms
from grovr.core.arrays import Floats, VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.levels import level_key
from grovr.data.inputs import Rows
from grovr.io.values import first_rows
from grovr.rules.nodes import Leaf, leaves_of, with_leaves
from grovr.rules.tree import PolicyTree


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


def in_arms_of(tree: PolicyTree, arms: Sequence[Hashable]) -> PolicyTree:
    """The rule with its actions in the order of the scores' arms."""
    if len(tree.actions) != 2 or len(arms) != 2:
        raise InputError(f"The audit compares two arms; got {listing([*tree.actions, *arms])}.")
    order = match_arms(tree.actions, arms) or [control_position(tree.actions)]
    if not order[0]:
        return tree
    root = with_leaves(tree.root, (Leaf(1 - leaf.action) for leaf, _ in leaves_of(tree.root)))
    return replace(tree, root=root, actions=tree.actions[::-1])
