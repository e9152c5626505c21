"""How a row's leaves differ between trees: grf's variance estimates and debiased errors.

Both need the row's means over all trees first, so they take a second pass through the forest.
"""

import math

from grovr.core.compiled import kernel, step
from grovr.forests.native.layout import BLOCK, MEAN_WEIGHT
from grovr.forests.native.records import Pointer, Record, ahead

# The means in a leaf of an instrumental forest. A causal forest's instrument is its treatment.
Y, W, Z, YZ, WZ, ZZ = range(2, 8)

# What is summed for each row and output.
GOOD_GROUPS, SQUARES, GROUP_SQUARES, BIAS = range(4)


@step
def _deviation(second: Record, leaf: Pointer, fit: Pointer, output: int) -> float:
    """A leaf's influence on the estimate `fit[0]`, whose denominator is `fit[1]`."""
    if second.instrumental:
        with_z = leaf[YZ] - leaf[WZ] * fit[0] - leaf[Z] * fit[2]
        without = leaf[Y] - leaf[W] * fit[0] - leaf[MEAN_WEIGHT] * fit[2]
        deviation: float = (fit[3] * with_z - fit[4] * without) / fit[1]
    else:
        deviation = (leaf[Y + output] - fit[0] * leaf[second.denominator]) / fit[1]
    return deviation


@kernel
def add_variances(batch: Record, into: Record, second: Record, start: int, stop: int) -> None:
    """The bootstrap of little bags. A group counts if each of its trees has a leaf for the row."""
    group = second.group
    for first in range(0, batch.trees, group):
        for row in range(start, stop):
            leaves, lowest = ahead(into.leaves, first * BLOCK + row - start), 0
            for j in range(group):
                lowest = min(lowest, leaves[j * BLOCK])
            for output in range(second.outputs if lowest >= 0 else 0):
                at, total = row * second.outputs + output, 0.0
                sums, fit = ahead(second.sums, 4 * at), ahead(second.fits, at * second.fit_width)
                for j in range(group):
                    leaf = ahead(batch.means, leaves[j * BLOCK] * batch.width)
                    deviation = _deviation(second, leaf, fit, output)
                    sums[SQUARES] += deviation * deviation
                    total += deviation
                total /= group
                sums[GOOD_GROUPS] += 1
                sums[GROUP_SQUARES] += total * total


@kernel
def debias(second: Record, count: int) -> None:
    """Replace each row's first sum by its variance: a posterior mean that is never negative."""
    for at in range(count):
        sums = ahead(second.sums, 4 * at)
        groups = sums[GOOD_GROUPS]
        between, total = sums[GROUP_SQUARES] / groups, sums[SQUARES] / (groups * second.group)
        noise = (total - between) / (second.group - 1)
        error = (noise if between < noise else between) * math.sqrt(2 / groups)
        ratio = (between - noise) / error
        # grf's constants have ten and eleven digits.
        density = math.exp(-ratio * ratio / 2) * 0.3989422804
        shift = error * density / (0.5 * math.erfc(-ratio * 0.70710678118))
        sums[0] = 0.0 if abs(error) < 1e-10 else between - noise + shift


@kernel
def add_errors(batch: Record, into: Record, second: Record, start: int, stop: int) -> None:
    """The part of a row's squared error that comes from having few trees.

    For an instrumental forest it is a jackknife over trees, and a row's `fits` are the number of
    its trees times each of its means, then its outcome, instrument and residual.
    """
    for tree in range(batch.trees):
        count = 0
        for row in range(start, stop):  # Half are in the bag, which no branch would predict.
            into.rows[count] = row
            count += into.leaves[tree * BLOCK + row - start] >= 0
        for i in range(count):
            row = into.rows[i]
            leaf = ahead(batch.means, into.leaves[tree * BLOCK + row - start] * batch.width)
            fit = ahead(second.fits, row * second.fit_width)
            if second.instrumental:
                others = fit[1] - 1
                weight = (fit[MEAN_WEIGHT] - leaf[MEAN_WEIGHT]) / others
                y, z = (fit[Y] - leaf[Y]) / others, (fit[Z] - leaf[Z]) / others
                yz, zz = (fit[YZ] - leaf[YZ]) / others, (fit[ZZ] - leaf[ZZ]) / others
                effect = (yz * weight - y * z) / (zz * weight - z * z)
                change = fit[8] - (fit[9] - z / weight) * effect - y / weight - fit[10]
            else:
                change = _deviation(second, leaf, fit, 0)
            second.sums[4 * row + BIAS] += change * change
