"""Columns in sorted order, and the way back from a cut in that order to a split on values."""

from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import Workers, kernel
from grovr.rules.nodes import Leaf, Node, Split


@dataclass(frozen=True)
class Ranks:
    """Some `rows` of a matrix, sorted by each column.

    A feature with missing values gives two columns, with those values last and with them first.
    `order[c]` lists the rows by column c, and `rank[c, row]` counts the rows strictly below a
    row. A cut is such a count: it sends the rows of smaller rank left, and so never parts ties.
    """

    matrix: Floats
    rows: Ints
    features: Ints  # By column.
    missing_first: Bools
    order: Ints
    rank: Ints

    @classmethod
    def of(cls, matrix: Floats, workers: Workers) -> "Ranks":
        lacking = np.isnan(matrix.min(axis=0))
        features = np.repeat(np.arange(len(lacking)), 1 + lacking)
        missing_first = np.diff(features, prepend=-1) == 0
        order, rank = np.empty((2, len(features), len(matrix)), dtype=np.uint32)

        def sort(column: int) -> None:
            values = np.ascontiguousarray(matrix[:, features[column]])
            if lacking[features[column]]:  # NumPy sorts several times faster without NaN.
                gaps = np.isnan(values)
                present = np.flatnonzero(~gaps)
                parts = [present[np.argsort(values[present])], np.flatnonzero(gaps)]
                order[column] = np.concatenate(parts[::-1] if missing_first[column] else parts)
            else:
                order[column] = np.argsort(values)
            _rank_sorted(values.take(order[column]), order[column], rank[column])

        workers.map(sort, range(len(features)))
        return cls(matrix, np.arange(len(matrix)), features, missing_first, order, rank)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, kept: Ints) -> "Ranks":
        """The rows at these distinct positions, without sorting again."""
        renumbered = np.full(len(self), -1, dtype=np.int32)
        renumbered[kept] = np.arange(len(kept))
        order, rank = np.empty((2, len(self.order), len(kept)), dtype=np.uint32)
        _take(self.order, self.rank, kept.astype(np.uint32), renumbered, order, rank)
        return replace(self, rows=self.rows[kept], order=order, rank=rank)

    def only(self, features: list[int]) -> "Ranks":
        kept = np.isin(self.features, features)
        columns = self.features[kept], self.missing_first[kept], self.order[kept], self.rank[kept]
        return Ranks(self.matrix, self.rows, *columns)

    def values(self, feature: int) -> Floats:
        return self.matrix[:, feature][self.rows]

    def split(self, column: int, cut: int, left: Node, right: Node) -> Split:
        feature, missing_first = int(self.features[column]), bool(self.missing_first[column])
        threshold = float(self.matrix[self.rows[self.order[column, cut - 1]], feature])
        if np.isnan(threshold):  # No threshold sends only missing values left, so they go right.
            return Split(feature, np.inf, False, right, left)
        return Split(feature, threshold, missing_first, left, right)

    def actions(self, node: Node) -> Ints:
        """Each row's action."""
        if isinstance(node, Leaf):
            return np.full(len(self), node.action)
        left = node.goes_left(self.values(node.feature))
        return np.where(left, self.actions(node.left), self.actions(node.right))


def settle(node: Node, matrix: Floats, rows: Ints) -> Node:
    """Fix what the rows leave open about each split, moving none of them.

    The threshold is the largest value that goes left. Where no row lacks the value, missing
    values go with the greater number of rows, and left on a tie.
    """
    if isinstance(node, Leaf):
        return node
    values = matrix[:, node.feature][rows]
    goes_left = node.goes_left(values)
    on_left, on_right = np.flatnonzero(goes_left), np.flatnonzero(~goes_left)
    left, right = (
        settle(node.left, matrix, rows[on_left]),
        settle(node.right, matrix, rows[on_right]),
    )
    threshold = float(np.fmax.reduce(values[on_left]))
    if np.isnan(threshold):
        return Split(node.feature, float(values[on_right].max()), False, right, left)
    missing_left = node.missing_left if np.isnan(values).any() else len(on_left) >= len(on_right)
    return replace(node, threshold=threshold, missing_left=missing_left, left=left, right=right)


@kernel
def _rank_sorted(values: Floats, order: Ints, rank: Ints) -> None:
    start = 0
    for position in range(len(order)):
        value, first = values[position], values[start]
        if value != first and (value == value or first == first):
            start = position
        rank[order[position]] = start


@kernel
def _take(
    order: Ints, rank: Ints, kept: Ints, renumbered: Ints, new_order: Ints, new_rank: Ints
) -> None:
    for column in range(len(order)):
        filled = position = 0
        while filled < len(kept):  # Writing every row and keeping some avoids a branch.
            row = renumbered[order[column, position]]
            new_order[column, filled] = row
            filled += row >= 0
            position += 1
        start = previous = 0
        for position in range(len(kept)):
            row = new_order[column, position]
            old = rank[column, kept[row]]
            start = position if old != previous else start
            new_rank[column, row] = start
            previous = old
