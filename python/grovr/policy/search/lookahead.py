"""Deeper trees than can be searched exactly."""

from dataclasses import replace

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.policy.search.searcher import Searcher
from grovr.rules.nodes import Leaf, Node


def look_ahead(
    searcher: Searcher,
    matrix: Floats,
    depth: int,
    search_depth: int,
    min_node_size: int,
    threads: int | None,
) -> Node:
    """Take each split from the top of the best tree of `search_depth` levels on its rows.

    The last `search_depth` levels are taken whole. No step can lower the reward.
    """

    def grow(rows: Ints, levels: int) -> Node:
        best = searcher.fit(search_depth, rows, min_node_size, threads=threads).root
        if levels == search_depth or isinstance(best, Leaf):
            return best
        left = best.goes_left(matrix[rows, best.feature])
        return replace(best, left=grow(rows[left], levels - 1), right=grow(rows[~left], levels - 1))

    return grow(np.arange(len(matrix)), depth)
