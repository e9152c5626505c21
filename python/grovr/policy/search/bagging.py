"""Greedy least-squares trees of depth 2, one for each bag of rows."""

import numpy as np
from numpy.typing import NDArray

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import kernel, step

type Pairs = NDArray[np.complex128]

LEAST_SHARE = 0.05  # Of a tree's weight, in each of its leaves.


@step
def _best_split(
    table: Floats, starts: Ints, whole: Floats, least: float, running: Floats, left: Floats
) -> tuple[float, int, int, bool]:
    """The fit, column and last cell on the left, and whether missing values go there too."""
    best, best_column, best_cell, best_way = 0.0, -1, 0, False
    for column in range(len(starts) - 1):
        gaps = starts[column]
        for way in range(2 if table[gaps, 0] > 0 else 1):
            for c in range(len(whole)):
                running[c] = way * table[gaps, c]
            for cell in range(gaps + 1, starts[column + 1]):
                for c in range(len(whole)):
                    running[c] += table[cell, c]
                mass, rest = running[0], whole[0] - running[0]
                if min(mass, rest) < least:
                    continue
                fit = 0.0
                for c in range(1, len(whole)):
                    fit += (running[c] * whole[0] - mass * whole[c]) ** 2
                fit /= mass * rest * whole[0]
                if fit > best:
                    best, best_column, best_cell = fit, column, cell
                    best_way = way == 1 if table[gaps, 0] > 0 else mass >= rest
                    for c in range(len(whole)):
                        left[c] = running[c]
    return best, best_column, best_cell, best_way


@kernel
def grow_bags(
    cells: Ints,
    starts: Ints,
    sums: Pairs,
    bags: Bools,
    tables: Floats,
    paired: Pairs,
    nodes: Floats,
    node: Ints,
    drawn: Ints,
    fitted: Floats,
    importance: Floats,
) -> None:
    """Node k has children 2k and 2k + 1. `nodes` holds their sums, and its last row is scratch.

    `sums` and `paired`, which is a view of `tables`, hold two numbers in one to add both at once.
    """
    rows, width = len(sums), fitted.shape[1] + 1
    for bag in bags:
        nodes[:], node[:], count = 0, 1, 0
        for i in range(rows):  # Writing every row and keeping some avoids a branch.
            drawn[count] = i
            count += bag[i]
        for first in (1, 2):
            tables[:first] = 0
            for pair in range(sums.shape[1]):
                for i in drawn[:count]:
                    table, value = paired[node[i] - first], sums[i, pair]
                    for j in range(cells.shape[1]):
                        table[cells[i, j], pair] += value
            for cell in range(starts[1] if first == 1 else 0):
                for c in range(width):
                    nodes[1, c] += tables[0, cell, c]
            least = LEAST_SHARE * nodes[1, 0]
            if least <= 0:
                break
            for k in range(2 * first - 1, first - 1, -1):
                fit, column, last, missing_left = _best_split(
                    tables[k - first], starts, nodes[k], least, nodes[8], nodes[2 * k]
                )
                for c in range(width):
                    if column < 0:
                        nodes[2 * k, c] = nodes[k, c]
                    nodes[2 * k + 1, c] = nodes[k, c] - nodes[2 * k, c]
                if column >= 0:
                    importance[column] += fit
                for i in range(rows):
                    cell = cells[i, column]
                    right = not missing_left if cell == starts[column] else cell > last
                    node[i] += (node[i] == k) * (k + (right and column >= 0))
        else:
            for c in range(1, width):
                for k in range(4, 8):
                    nodes[k, c] /= nodes[k, 0]
                for i in range(rows):
                    fitted[i, c - 1] += nodes[node[i], c]
