"""A tree as plain nodes over the columns of an encoded matrix."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.rounding import shortest_from


@dataclass(frozen=True)
class Leaf:
    """Its rows get the arm `action` with probability `chance`, and `otherwise` if not.

    `priority` is the leaf's turn when places are limited: 1 comes first, and 0 is in no order. A
    leaf with an action and no chance is a waiting list, which only spare places reach.
    """

    action: int
    chance: float = 1.0
    priority: int = 0
    otherwise: int = 0

    def chances(self, arms: int) -> Floats:
        return np.bincount([self.action, self.otherwise], [self.chance, 1 - self.chance], arms)

    @property
    def is_lottery(self) -> bool:
        return 0 < self.chance < 1 and self.action != self.otherwise


@dataclass(frozen=True)
class Split:
    """Rows with `x <= threshold` go left, and rows that lack x go where `missing_left` says."""

    feature: int
    threshold: float
    missing_left: bool
    left: "Node"
    right: "Node"

    def goes_left(self, values: Floats) -> Bools:
        return ~(values > self.threshold) if self.missing_left else values <= self.threshold


type Node = Leaf | Split
type Path = tuple[tuple[Split, bool], ...]  # Each split above a leaf, and whether it went left.


def depth_of(node: Node) -> int:
    return 0 if isinstance(node, Leaf) else 1 + max(depth_of(node.left), depth_of(node.right))


def splits_of(node: Node) -> list[Split]:
    """Every split, the root first."""
    return [] if isinstance(node, Leaf) else [node, *splits_of(node.left), *splits_of(node.right)]


def leaves_of(node: Node, path: Path = ()) -> Iterator[tuple[Leaf, Path]]:
    """Every leaf with the way to it, from left to right."""
    if isinstance(node, Leaf):
        yield node, path
    else:
        yield from leaves_of(node.left, (*path, (node, True)))
        yield from leaves_of(node.right, (*path, (node, False)))


def route(node: Node, matrix: Floats) -> Ints:
    """Each row's leaf, numbered from 0 as `leaves_of` lists them."""
    if isinstance(node, Leaf):
        return np.zeros(len(matrix), dtype=np.intp)
    skipped = len(splits_of(node.left)) + 1
    left = node.goes_left(matrix[:, node.feature])
    return np.where(left, route(node.left, matrix), skipped + route(node.right, matrix))


def assign(node: Node, matrix: Floats) -> Ints:
    """Each row's action, as a position among the reward columns, for a tree with no lottery."""
    return np.array([leaf.action for leaf, _ in leaves_of(node)])[route(node, matrix)]


def chances(node: Node, matrix: Floats, arms: int) -> Floats:
    """Each row's chance of each arm."""
    return np.array([leaf.chances(arms) for leaf, _ in leaves_of(node)])[route(node, matrix)]


def renumber(node: Node, position: Callable[[int], int]) -> Node:
    """The same tree over a matrix that holds each feature at another position."""
    if isinstance(node, Leaf):
        return node
    left, right = renumber(node.left, position), renumber(node.right, position)
    return replace(node, feature=position(node.feature), left=left, right=right)


def with_leaves(node: Node, leaves: Iterable[Leaf]) -> Node:
    """The same splits with other leaves, from left to right."""
    leaves = iter(leaves)
    if isinstance(node, Leaf):
        return next(leaves)
    return replace(node, left=with_leaves(node.left, leaves), right=with_leaves(node.right, leaves))


def simplify(node: Node, matrix: Floats, rows: Ints | None = None) -> Node:
    """Drop every split that changes the kind of leaf of none of the matrix's `rows`."""
    reached = np.full(len(matrix), rows is None)
    if rows is not None:
        reached[rows] = True
    return _simplify(node, matrix, reached)


def _simplify(node: Node, matrix: Floats, reached: Bools) -> Node:
    if isinstance(node, Leaf):
        return node
    goes_left = node.goes_left(matrix[:, node.feature])
    left = _simplify(node.left, matrix, reached & goes_left)
    right = _simplify(node.right, matrix, reached & ~goes_left)
    unlike = np.array([[a != b for b, _ in leaves_of(right)] for a, _ in leaves_of(left)])
    differ = reached & unlike[route(left, matrix), route(right, matrix)]
    if not (differ & ~goes_left).any():
        return left
    if not (differ & goes_left).any():
        return right
    return replace(node, left=left, right=right)


def shorten_thresholds(node: Node, matrix: Floats) -> Node:
    """Give each threshold the fewest digits, four or more, that move none of the matrix's rows.

    The rule then prints exactly as it is applied, without fifteen digits of one person's value.
    """
    if isinstance(node, Leaf):
        return node
    values, threshold = matrix[:, node.feature], node.threshold
    following = values[values > threshold].min(initial=math.inf)
    if not (values > threshold).any():
        threshold = math.inf  # The split only sets missing values apart.
    elif not threshold.is_integer():
        threshold = shortest_from(threshold, following, digits=4)
    left, right = shorten_thresholds(node.left, matrix), shorten_thresholds(node.right, matrix)
    return replace(node, threshold=threshold, left=left, right=right)
