"""Greedy least-squares trees of depth 2, one for each bag of rows."""

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import kernel, step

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
    sums: Floats,
    bags: Bools,
    tables: Floats,
    nodes: Floats,
    node: Ints,
    fitted: Floats,
    importance: Floats,
) -> None:
    """Node k has children 2k and 2k + 1. `nodes` holds their sums, and its last row is scratch."""
    rows, width = sums.shape
    for bag in bags:
        nodes[:], node[:] = 0, 1
        for first in (1, 2):
            tables[:first] = 0
            for i in range(rows):
                if bag[i]:
                    table = tables[node[i] - first]
                    for c in range(width):
                        value = sums[i, c]
                        nodes[1, c] += value if first == 1 else 0
                        for j in range(cells.shape[1]):
                            table[cells[i, j], c] += value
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
            for i in range(rows):
                for c in range(1, width):
                    fitted[i, c - 1] += nodes[node[i], c] / nodes[node[i], 0]
