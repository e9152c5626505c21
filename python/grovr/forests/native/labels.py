"""Each kind's labels for a node's rows, and their totals, in grf's order of arithmetic."""

import math

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import (
    AS_GIVEN,
    BALANCED_RULE,
    COUNT,
    EVENT,
    FEWEST_ROWS,
    FIXED_SQUARE,
    INSTRUMENTAL_LABELS,
    LABEL,
    LEAST_SPREAD,
    SMALL,
    SQUARE,
    WEIGHT,
    Z_SQUARED,
    Z,
)
from grovr.forests.native.records import Pointer, Record, ahead
from grovr.forests.native.vectors import doubles, lane, load4, store


@routine
def fetch_rows(work: Record, count: int) -> None:
    """Copy what the tree's rows bring, so that it lies close together.

    Where labels change, a row brings (a, b, z, weight, event): an outcome and a treatment, or the
    numerator and denominator of a ratio, and the instrument. Otherwise it brings its terms.
    """
    for id in range(count):
        given = ahead(work.given, work.sampler.rows[id] * work.given_width)
        terms, inputs = ahead(work.terms, id * work.width), ahead(work.inputs, id * 8)
        if work.labelling == AS_GIVEN:
            for k in range(0, work.width, 4):
                store(terms, k, load4(given, k))
            continue
        four, b, z, weight = load4(given, 0), given[1], given[2], given[3]
        store(inputs, 0, four * weight)
        store(inputs, 4, four)
        inputs[3], inputs[6], inputs[7] = weight, _regularised(work, z, b), z
        terms[WEIGHT], terms[COUNT], terms[EVENT] = weight, 1.0, given[4]
        terms[Z], terms[Z_SQUARED] = weight * z, weight * z * z


@step
def _regularised(work: Record, instrument: float, treatment: float) -> float:
    share: float = work.reduced_form_weight
    return (1 - share) * instrument + share * treatment


@routine
def label_node(work: Record, ids: Pointer, count: int) -> bool:
    """Label the rows and fill `work.node`. False if the node cannot split."""
    node = work.node
    work.least[FEWEST_ROWS] = max(math.ceil(count * work.alpha), 1)
    if work.labelling == AS_GIVEN:
        for k in range(0, work.width, 4):
            totals = doubles(0)
            for i in range(count):
                totals += load4(work.terms, ids[i] * work.width + k)
            store(node, k, totals)
        if work.width == 4:
            node[SQUARE] = node[FIXED_SQUARE]
        return bool(node[FIXED_SQUARE] != 0)

    totals, z_squared = doubles(0), 0.0
    for i in range(count):
        row = ahead(work.inputs, ids[i] * 8)
        totals += load4(row, 0)
        z_squared += row[2] * row[7]
    weight, z = lane(totals, 3), lane(totals, 2)
    if abs(weight) <= 1e-16:
        return False
    means = totals / weight
    mean_a, mean_b, mean_z = lane(means, 0), lane(means, 1), lane(means, 2)
    centre = _regularised(work, mean_z, mean_b)
    instrumental = work.labelling == INSTRUMENTAL_LABELS
    numerator, denominator = lane(totals, 0), lane(totals, 1)
    if instrumental:
        numerator = denominator = 0.0
        for i in range(count):
            row = ahead(work.inputs, ids[i] * 8)
            lever = row[3] * (row[6] - centre)
            numerator += lever * (row[4] - mean_a)
            denominator += lever * (row[5] - mean_b)
    if abs(denominator) < 1e-10:
        return False

    effect, total, square, small, events = numerator / denominator, 0.0, 0.0, 0, 0.0
    for i in range(count):
        row, terms = ahead(work.inputs, ids[i] * 8), ahead(work.terms, ids[i] * 8)
        if instrumental:
            label = (row[6] - centre) * (row[4] - mean_a - effect * (row[5] - mean_b))
        else:
            label = (row[4] - row[5] * effect) / denominator
            events += terms[EVENT]
        weighted, below = row[3] * label, row[7] < mean_z
        terms[LABEL] = weighted
        terms[SMALL] = work.counting[int(below)]  # A plain conversion would become a branch.
        total += weighted
        square += weighted * label
        small += below
    node[LABEL], node[WEIGHT], node[COUNT], node[SMALL] = total, weight, count, small
    node[Z], node[Z_SQUARED], node[EVENT], node[SQUARE] = z, z_squared, events, square
    work.least[LEAST_SPREAD] = (z_squared - z * z / weight) * work.alpha
    return bool(work.rule != BALANCED_RULE or min(small, count - small) >= 2 * work.min_node_size)
