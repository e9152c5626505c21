"""Any allocation as each row's chance of each arm."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from grovr.core.arms import ARM_WORDS, match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.levels import level_key, level_name
from grovr.data.inputs import Rows, has_column_names
from grovr.io.values import first_rows
from grovr.rules.nodes import with_leaves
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


def arm_chances(rows: Rows, values: TableLike, name: str, arms: Sequence[Hashable]) -> Floats:
    """By row and arm, from a column of arms' names or a table with each arm's chance.

    With two arms it may also be whatever `chances` reads.
    """
    if np.ndim(values) == 2 and np.shape(values)[1] > 1:
        table, labels = rows.matrix(values, name)
        order = match_arms(labels, arms) if has_column_names(values) else range(len(labels))
        if order is None or len(order) != len(arms):
            raise InputError(f"{name} needs a column for each of {listing(arms)}.")
        if (table < 0).any() or not np.allclose(table.sum(axis=1), 1, atol=0.01):
            raise InputError(f"{name} must hold chances that add up to 1 in each row.")
        return np.asarray(table[:, list(order)] / table.sum(axis=1, keepdims=True))
    if len(arms) == 2:
        treated = chances(rows, values, name, arms)
        return np.column_stack([1 - treated, treated])
    series = rows.complete(np.full(len(rows), values) if np.isscalar(values) else values, name)
    codes, uniques = pd.factorize(series)
    known = {key(arm): i for key in (level_key, level_name) for i, arm in enumerate(arms)}
    found = np.array([known.get(level_name(u), known.get(level_key(u), -1)) for u in uniques])[
        codes
    ]
    if (found < 0).any():
        raise InputError(
            f"{name} must hold {listing(arms)}, but has {first_rows(series, found < 0)}."
        )
    return np.asarray(np.eye(len(arms))[found])


def top_share(priority: Floats, weights: Floats, share: float) -> Floats:
    """Treat the highest priorities up to a weighted `share`. Ties at the edge draw lots."""
    check_number("share", share, 0, 1)
    _, rank = np.unique(-priority, return_inverse=True)
    mass = np.bincount(rank, weights)
    room = share * mass.sum() - (np.cumsum(mass) - mass)
    treated: Floats = np.clip(np.divide(room, mass, out=np.sign(room), where=mass > 0), 0, 1)
    return treated.round(9)[rank]


def in_arms_of(tree: PolicyTree, arms: Sequence[Hashable]) -> PolicyTree:
    """The rule with its actions in the order of the scores' arms, whose first is the control."""
    order = match_arms(tree.actions, arms)
    numbered = list(arms) == list(range(len(arms)))
    if order is None and len(tree.actions) == len(arms) and (numbered or len(arms) == 2):
        first = tree.control
        order = [first, *(position for position in range(len(arms)) if position != first)]
    if order is None:
        raise InputError(
            f"The rule chooses among {listing(tree.actions)}, but the scores are for "
            f"{listing(arms)}. Give a score for each of its actions, under the action's name."
        )
    leaves = [
        replace(leaf, action=order.index(leaf.action), otherwise=order.index(leaf.otherwise))
        if leaf.chance < 1
        else replace(leaf, action=order.index(leaf.action))
        for leaf in tree.ends
    ]
    actions = tuple(tree.actions[position] for position in order)
    return replace(tree, root=with_leaves(tree.root, leaves), actions=actions, control_first=True)
