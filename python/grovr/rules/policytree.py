"""Any rule as one of policytree's objects."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.files import PathLike, write_atomically
from grovr.data.inputs import Rows
from grovr.rules.lottery import Draw, purpose_of, winning_tickets
from grovr.rules.nodes import Leaf, Node, leaves_of, splits_of
from grovr.rules.rule import Rule
from grovr_bridge import Handle, call, hold

LEAF = -1


@dataclass(frozen=True)
class Filled:
    """A feature as policytree takes it, which refuses NaN: missing is −inf, or +inf."""

    feature: int
    missing_left: bool

    def of(self, matrix: Floats) -> Floats:
        values = matrix[:, self.feature]
        return np.where(np.isnan(values), -np.inf if self.missing_left else np.inf, values)


def _exported_columns(tree: Rule) -> dict[Filled, str]:
    """The R tree's columns with their names: each feature, then any that must enter twice."""
    ways: dict[int, list[bool]] = {}
    for split in splits_of(tree.root):
        ways.setdefault(split.feature, []).append(split.missing_left)
    features = list(enumerate(tree.encoding.features))
    columns = {Filled(i, ways.get(i, [False])[0]): feature.name for i, feature in features}
    for i, feature in features:
        if feature.column.has_missing and len(set(ways.get(i, []))) == 2:
            low = not ways[i][0]
            columns[Filled(i, low)] = f"{feature.name} (missing {'low' if low else 'high'})"
    return columns


def _purposes(tree: Rule) -> list[str]:
    return list(dict.fromkeys(purpose_of(leaf) for leaf in tree.ends if leaf.is_lottery))


def _names(tree: Rule) -> list[str]:
    return [*_exported_columns(tree).values(), *(f"({p} ticket)" for p in _purposes(tree))]


def r_matrix(
    tree: Rule, X: TableLike, *, seed: int = 1, draw_by: VectorLike | None = None
) -> pd.DataFrame:
    """`X` as the numeric columns, in order, that R's `predict` needs for the exported tree.

    policytree has no lotteries, so each is a split on a last column of tickets, drawn here.
    """
    matrix, columns, draw = tree.encode(X), _exported_columns(tree), Draw.of(X, draw_by, seed, None)
    tickets = [draw.tickets(purpose) * 1.0 for purpose in _purposes(tree)]
    filled = np.column_stack([*(column.of(matrix) for column in columns), *tickets])
    for split in splits_of(tree.root):
        if Filled(split.feature, split.missing_left) not in columns:
            # No one filling is right for both splits. R refuses the NaN rather than misroute it.
            filled[:, split.feature] = matrix[:, split.feature]
    return pd.DataFrame(filled, index=Rows.of(X).index, columns=_names(tree))


def _export(tree: Rule) -> Handle:
    columns = _exported_columns(tree)
    positions = {column: position for position, column in enumerate(columns)}
    queue: list[Node] = [tree.root]
    array: list[list[float]] = []
    for node in queue:
        if isinstance(node, Leaf) and node.is_lottery:
            column = len(columns) + _purposes(tree).index(purpose_of(node))
            array.append([column + 1, winning_tickets(node) - 1, len(queue) + 1, len(queue) + 2])
            queue += [Leaf(node.action), Leaf(node.otherwise)]
            continue
        if isinstance(node, Leaf):
            array.append([LEAF, (node.action if node.chance else node.otherwise) + 1, 0, 0])
            continue
        position = positions.get(Filled(node.feature, node.missing_left), node.feature)
        # A split that only sets missing values apart must not take +inf to the left.
        threshold = node.threshold if node.missing_left else min(node.threshold, sys.float_info.max)
        array.append([position + 1, threshold, len(queue) + 1, len(queue) + 2])
        queue += [node.left, node.right]
    actions = [str(action) for action in tree.actions]
    depth = max(len(path) + leaf.is_lottery for leaf, path in leaves_of(tree.root))
    return hold("policytree.R::as_policy_tree", np.array(array), depth, actions, _names(tree))


def to_r(tree: Rule) -> Any:
    """The rule as policytree's `policy_tree` object, through rpy2. See `r_matrix`."""
    return _export(tree).r


def save_rds(tree: Rule, path: PathLike) -> None:
    """Write the rule as a `policy_tree` for R's `readRDS`. See `r_matrix`."""
    with write_atomically(path) as partial:
        call("base::saveRDS", _export(tree), partial)
