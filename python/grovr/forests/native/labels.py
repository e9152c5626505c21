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
from grovr.forests.native.vectors import doubles, four, lane, load4, store, where


@routine
def fetch_rows(work: Record, count: int) -> None:
    """Copy what the tree's rows bring to the root.

    Where labels change, a row brings (a, b, z, weight): an outcome and a treatment, or the
    numerator and denominator of a ratio, and the instrument. With a ratio, its event follows.
    Otherwise a row brings its terms.
    """
    width = work.given_width
    for k in range(0, width, 4):
        for id in range(count):
            store(work.inputs, id * width + k, load4(work.given, work.sampler.rows[id] * width + k))


@step
def _regularised(work: Record, instrument: float, treatment: float) -> float:
    share: float = work.reduced_form_weight
    return (1 - share) * instrument + share * treatment if share else instrument


@routine
def label_node(work: Record, inputs: Pointer, count: int) -> bool:
    """Fill the rows' `work.terms`, and `work.node`. False if the node cannot split."""
    node, width = work.node, work.given_width
    work.least[FEWEST_ROWS] = max(math.ceil(count * work.alpha), 1)
    if work.labelling == AS_GIVEN:
        for k in range(0, work.width, 4):
            totals = doubles(0)
            for i in range(count):
                own = load4(inputs, i * width + k)
                store(work.terms, i * width + k, own)
                totals += own
            store(node, k, totals)
        if work.width == 4:
            node[SQUARE] = node[FIXED_SQUARE]
        return bool(node[FIXED_SQUARE] != 0)

    totals, z_squared = doubles(0), 0.0
    for i in range(count):
        row = ahead(inputs, i * width)
        own = load4(row, 0)
        totals += where(four(0, 0, 0, 1) > 0, own, own * row[3])
        z_squared += row[2] * row[3] * row[2]
    weight, z = lane(totals, 3), lane(totals, 2)
    if abs(weight) <= 1e-16:
        return False
    means = totals / weight
    mean_a, mean_b, mean_z = lane(means, 0), lane(means, 1), lane(means, 2)
    centre = _regularised(work, mean_z, mean_b)
    instrumental = work.labelling == INSTRUMENTAL_LABELS
    numerator, denominator = lane(totals, 0), lane(totals, 1)
    if instrumental:
        sums = doubles(0)
        for i in range(count):
            row = ahead(inputs, i * width)
            lever = row[3] * (_regularised(work, row[2], row[1]) - centre)
            sums += (load4(row, 0) - means) * lever
        numerator, denominator = lane(sums, 0), lane(sums, 1)
    if abs(denominator) < 1e-10:
        return False

    effect, total, square, small, events = numerator / denominator, 0.0, 0.0, 0, 0.0
    for i in range(count):
        row, terms = ahead(inputs, i * width), ahead(work.terms, 8 * i)
        a, b, own_z, own_weight = row[0], row[1], row[2], row[3]
        if instrumental:
            label = (_regularised(work, own_z, b) - centre) * (a - mean_a - effect * (b - mean_b))
        else:
            label = (a - b * effect) / denominator
            terms[EVENT] = row[4]
            events += terms[EVENT]
        weighted, below = own_weight * label, own_z < mean_z
        # A plain conversion of `below` would become a branch.
        store(terms, 0, four(weighted, own_weight, 1, work.counting[int(below)]))
        terms[Z], terms[Z_SQUARED] = own_z * own_weight, own_z * own_weight * own_z
        total += weighted
        square += weighted * label
        small += below
    node[LABEL], node[WEIGHT], node[COUNT], node[SMALL] = total, weight, count, small
    node[Z], node[Z_SQUARED], node[EVENT], node[SQUARE] = z, z_squared, events, square
    work.least[LEAST_SPREAD] = (z_squared - z * z / weight) * work.alpha
    return bool(work.rule != BALANCED_RULE or min(small, count - small) >= 2 * work.min_node_size)
