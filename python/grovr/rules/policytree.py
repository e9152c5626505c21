"""Any rule as one of policytree's objects."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.files import PathLike, write_atomically
from grovr.data.inputs import Rows
from grovr.rules.nodes import Leaf, Node, splits_of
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


def r_matrix(tree: Rule, X: TableLike) -> pd.DataFrame:
    """`X` as the numeric columns, in order, that R's `predict` needs for the exported tree."""
    matrix, columns = tree.encode(X), _exported_columns(tree)
    filled = np.column_stack([column.of(matrix) for column in columns])
    for split in splits_of(tree.root):
        if Filled(split.feature, split.missing_left) not in columns:
            # No one filling is right for both splits. R refuses the NaN rather than misroute it.
            filled[:, split.feature] = matrix[:, split.feature]
    return pd.DataFrame(filled, index=Rows.of(X).index, columns=list(columns.values()))


def _export(tree: Rule) -> Handle:
    columns = _exported_columns(tree)
    positions = {column: position for position, column in enumerate(columns)}
    queue: list[Node] = [tree.root]
    array: list[list[float]] = []
    for node in queue:
        if isinstance(node, Leaf):
            array.append([LEAF, node.action + 1, 0, 0])
            continue
        position = positions.get(Filled(node.feature, node.missing_left), node.feature)
        # A split that only sets missing values apart must not take +inf to the left.
        threshold = node.threshold if node.missing_left else min(node.threshold, sys.float_info.max)
        array.append([position + 1, threshold, len(queue) + 1, len(queue) + 2])
        queue += [node.left, node.right]
    actions, names = [str(action) for action in tree.actions], list(columns.values())
    return hold("policytree.R::as_policy_tree", np.array(array), tree.depth, actions, names)


def to_r(tree: Rule) -> Any:
    """The rule as policytree's `policy_tree` object, through rpy2. See `r_matrix`."""
    return _export(tree).r


def save_rds(tree: Rule, path: PathLike) -> None:
    """Write the rule as a `policy_tree` for R's `readRDS`. See `r_matrix`."""
    with write_atomically(path) as partial:
        call("base::saveRDS", _export(tree), partial)
