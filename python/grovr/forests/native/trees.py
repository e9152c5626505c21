"""Grown trees, in two forms: a batch that rows can walk, and packed to be kept or sent."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.forests.native.layout import CHILD, COLUMN, FILLED, LOW, NODE, SPAN
from grovr.forests.native.records import Record

LEAF, EMPTY_LEAF = -1, -2


@dataclass(frozen=True)
class Batch:
    """Consecutive trees. `grown` counts their nodes before pruning; `bags` marks their rows."""

    nodes: Ints
    roots: Ints
    means: Floats
    grown: Ints
    bags: Ints | None = None

    def __len__(self) -> int:
        return len(self.roots)

    def record(self, bags: Ints | None) -> Record:
        """Rows that are marked in `bags` skip the tree."""
        bags = np.zeros((0, 0), np.int64) if bags is None else bags
        return Record(
            nodes=self.nodes,
            roots=self.roots,
            trees=len(self),
            means=self.means,
            leaves=len(self.means),
            width=self.means.shape[1],
            bags=bags,
            bag_words=bags.shape[1],
        )

    def split_counts(self, depths: int, columns: int) -> Ints:
        counts, level = np.zeros((depths, columns), np.int64), self.roots // NODE
        for depth in range(depths):
            nodes = self.nodes[level]
            splits = nodes[nodes[:, SPAN] >= 0]
            counts[depth] = np.bincount(splits[:, COLUMN], minlength=columns)
            left = splits[:, CHILD] // NODE
            level = np.append(left, left + 1)
        return counts

    def packed(self, sources: tuple[int, ...]) -> "Packed":
        """`sources` gives, for each of a leaf's means, the first that always equals it."""
        split = self.nodes[:, SPAN] >= 0
        tests = 2 * self.nodes[:, COLUMN] + self.nodes[:, LOW]
        tests[~split] = np.where(self.means[:, FILLED], LEAF, EMPTY_LEAF)
        return Packed(
            np.diff(self.roots // NODE, append=len(tests)).astype(np.int32),
            self.grown,
            tests,
            self.nodes[split, LOW] + self.nodes[split, SPAN],
            np.ascontiguousarray(self.means[:, stored_means(sources)]),
        )


def stored_means(sources: tuple[int, ...]) -> list[int]:
    return sorted(set(sources) - {FILLED})


@dataclass(frozen=True)
class Packed:
    """Trees, breadth first: a tree's k-th split has its nodes 2k + 1 and 2k + 2 as children.

    A node's test is twice its column, plus 1 if missing values go right; or LEAF, or EMPTY_LEAF.
    """

    sizes: Ints  # Each tree's nodes.
    grown: Ints
    tests: Ints
    thresholds: Ints  # For each split, the highest rank that goes left.
    means: Floats  # For each leaf.

    @classmethod
    def joined(cls, parts: Iterable["Packed"]) -> "Packed":
        parts = list(parts)
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def is_sound(self, columns: int, stored: int) -> bool:
        sizes, tests = self.sizes, self.tests
        if not (sizes.ndim == tests.ndim == 1 and sizes.min() > 0 and sizes.sum() == len(tests)):
            return False
        splits, ends = np.flatnonzero(tests >= 0), sizes.cumsum()
        trees = ends.searchsorted(splits, side="right")
        return bool(
            np.array_equal(2 * np.bincount(trees, minlength=len(sizes)) + 1, sizes)
            and (2 * np.arange(len(splits)) + trees >= splits).all()  # Children follow parents.
            and tests.max() < 2 * columns
            and self.thresholds.shape == splits.shape
            and (self.thresholds >= tests[splits] % 2).all()
            and self.thresholds.dtype == np.int32
            and self.means.shape == (len(tests) - len(splits), stored)
        )

    def batches(self, trees: int, sources: tuple[int, ...]) -> Iterator[Batch]:
        node = split = leaf = 0
        for first in range(0, len(self.sizes), trees):
            sizes = self.sizes[first : first + trees]
            tests = self.tests[node : node + sizes.sum()]
            splits, leaves = np.flatnonzero(tests >= 0), np.flatnonzero(tests < 0)
            nodes = np.zeros((len(tests), NODE), np.int32)
            nodes[splits, COLUMN], low = np.divmod(tests[splits], 2)
            nodes[splits, LOW] = low
            nodes[splits, SPAN] = self.thresholds[split : split + len(splits)] - low
            roots_passed = np.arange(1, len(sizes) + 1).repeat(sizes // 2)
            nodes[splits, CHILD] = NODE * (2 * np.arange(len(splits)) + roots_passed)
            nodes[leaves, LOW], nodes[leaves, SPAN] = np.arange(len(leaves)), -1
            nodes[leaves, CHILD] = NODE * leaves
            means = np.empty((len(leaves), len(sources)))
            means[:, stored_means(sources)] = self.means[leaf : leaf + len(leaves)]
            means[:, FILLED] = tests[leaves] == LEAF
            roots = (NODE * (sizes.cumsum() - sizes)).astype(np.int32)
            yield Batch(
                nodes, roots, means.take(sources, axis=1), self.grown[first : first + trees]
            )
            node, split, leaf = node + len(tests), split + len(splits), leaf + len(leaves)
