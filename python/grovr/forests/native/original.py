"""Trees as grf itself stores them, with every node that was grown and the rows of every leaf.

A kept forest has dropped all that, so its trees are grown again, which gives the same ones.
"""

from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np

from grovr.core.arrays import Ints
from grovr.forests.native.forest import BATCH, Leaves
from grovr.forests.native.layout import CHILD, COLUMN, FILLED, LOW, MEAN_WEIGHT, NODE, SPAN
from grovr.forests.native.records import Record
from grovr.forests.native.workspace import Columns, Grower, Problem

type Flat = dict[str, np.ndarray[Any, Any]]


def original_trees(problem: Problem, leaves: Leaves) -> Iterator[Flat]:
    """Some trees at a time, as vectors that run through all their nodes or rows."""
    grower, levels = Grower(problem, Columns(problem), 1), problem.covariates.levels
    values = np.concatenate([np.append(np.nan, own) for own in levels])
    starts = np.cumsum([0, *(len(own) + 1 for own in levels)])
    size = max(4 * BATCH // problem.sampling.rows, 1)
    for numbers in batched(range(problem.sampling.growing.trees), size):
        trees = []
        for number in numbers:
            nodes = grower.work.nodes[: grower.grow(number, 1).grown[0]]
            thresholds = values[starts[nodes[:, COLUMN]] + _highest_left(nodes)]
            trees.append(
                _splits(grower.work, nodes, thresholds) | _rows(grower.work, nodes, leaves)
            )
        yield {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}


def _highest_left(nodes: Ints) -> Ints:
    return np.where(nodes[:, SPAN] < 0, 0, nodes[:, LOW] + nodes[:, SPAN])


def _splits(work: Record, nodes: Ints, thresholds: Any) -> Flat:
    leaf, numbers = nodes[:, SPAN] < 0, np.arange(len(nodes))
    heirs = work.heirs[: len(nodes)] // NODE
    # Pruning leaves a node in place, without children, and points its parent at its heir.
    parent, target = ~leaf & (heirs == numbers), np.append(np.where(heirs < 0, numbers, heirs), 0)
    return {
        "sizes": np.array([len(nodes)]),
        "roots": target[:1],
        "left": np.where(parent, target[nodes[:, CHILD] // NODE], 0),
        "right": np.where(parent, target[nodes[:, CHILD] // NODE + 1], 0),
        "columns": nodes[:, COLUMN].copy(),
        "thresholds": np.where(leaf, -1.0, thresholds),
        "missing_left": leaf | (nodes[:, LOW] == 0),
    }


def _rows(work: Record, nodes: Ints, leaves: Leaves) -> Flat:
    sampler = work.sampler
    members = sampler.rows[slice(*work.filling)]
    homes, drawn = work.homes[: len(members)] // NODE, sampler.drawn.copy()
    if sampler.clustered:
        firsts, sizes = sampler.starts[drawn], np.diff(sampler.starts)[drawn]
        drawn = sampler.members[
            (firsts - sizes.cumsum() + sizes).repeat(sizes) + np.arange(sizes.sum())
        ]
    leaf = np.flatnonzero(nodes[:, SPAN] < 0)
    sums, counts = work.sums[: len(leaf)], np.zeros(len(nodes))
    filled = np.abs(sums[:, MEAN_WEIGHT]) > 1e-16
    counts[leaf[filled]] = len(leaves.in_grf)
    return {
        "members": members[homes.argsort(kind="stable")],
        "member_counts": np.bincount(homes, minlength=len(nodes)),
        "drawn": drawn,
        "drawn_counts": np.array([len(drawn)]),
        "values": (sums[filled].take(leaves.in_grf, axis=1) / sums[filled, FILLED, None]).ravel(),
        "value_counts": counts if leaves.in_grf else counts[:0],
    }
