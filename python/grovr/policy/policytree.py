"""policytree's searches."""

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.checks import check_number
from grovr.rules.nodes import Leaf, Node, Split, simplify
from grovr.rules.policytree import LEAF, Filled
from grovr_bridge import call

DEEPEST = 20  # policytree allocates 2^(depth + 1) rows whatever the data.


def search_in_r(
    matrix: Floats,
    rewards: Floats,
    *,
    depth: int,
    min_node_size: int = 1,
    split_step: int = 1,
    search_depth: int | None = None,
) -> Node:
    """The tree with the largest summed reward, by policytree, simplified.

    With `search_depth` it is policytree's hybrid search, which looks that many levels ahead. A
    column with missing values enters twice, so that the search learns which way they go.
    """
    check_number("depth", depth, 0, DEEPEST, whole=True)
    check_number("min_node_size", min_node_size, 1, 2**31 - 1, whole=True)
    check_number("split_step", split_step, 1, 2**31 - 1, whole=True)
    if search_depth is not None:
        check_number("search_depth", search_depth, 1, depth - 1, whole=True)
    incomplete = np.isnan(matrix).any(axis=0)
    columns = [
        Filled(feature, missing_left)
        for feature, twice in enumerate(incomplete)
        for missing_left in ((True, False) if twice else (False,))
    ]
    filled = np.column_stack([column.of(matrix) for column in columns])
    array = call(
        "policytree.R::search", filled, rewards, depth, search_depth, split_step, min_node_size
    )

    def build(position: float) -> Node:
        variable, value, left, right = array[int(position) - 1]
        if variable == LEAF:
            return Leaf(int(value) - 1)
        column = columns[int(variable) - 1]
        return Split(column.feature, float(value), column.missing_left, build(left), build(right))

    return simplify(build(1), matrix)
