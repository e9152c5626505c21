"""A survival forest's curves: Kaplan–Meier's or Nelson–Aalen's, with the forest's weights."""

import math

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.compiled import kernel, start_workers, step
from grovr.forests.native.forest import BRIEF, Trees
from grovr.forests.native.layout import BLOCK, LOW, NODE
from grovr.forests.native.leaves import find_leaves, new_findings, new_walker, walk
from grovr.forests.native.records import Pointer, Record, ahead, prefetch, zeros
from grovr.forests.native.sampling import Sampling, draw_rows

_ROWS = 256  # At a time.


def survival_curves(
    trees: Trees,
    sampling: Sampling,
    training: Ints,
    ranks: Ints,
    outcomes: Record,
    *,
    out_of_bag: bool,
    threads: int | None,
) -> Floats:
    """A curve for each row of `ranks`. `training` holds the ranks that the trees were grown on.

    `outcomes` has the training rows' `times` (from 0 to `last`), `events` and `weights`, and says
    whether the curves are `nelson_aalen`'s.
    """
    batch, sampler = (
        next(trees.packed.batches(len(trees), trees.leaves.sources)),
        sampling.new_sampler(),
    )
    # Which rows fill a leaf follows from the seed and the splits, so a kept forest does not say.
    bags = zeros(np.int64, len(trees), sampler.bag_words)
    members = Record(
        rows=zeros(
            np.int32, len(trees), len(training) if sampler.clustered else sampler.drawn_count
        ),
        ends=zeros(np.int64, len(batch.means) + 2),
        homes=zeros(np.int32, len(training)),
        bags=bags,
    )
    record = batch.record(bags if out_of_bag else None)
    walker, curves = new_walker(training), zeros(np.float64, len(ranks), outcomes.last)
    for tree in range(len(trees)):
        _list_members(sampler, walker, record, members, tree)

    def visit(starts: Ints) -> None:
        walker, into = new_walker(ranks), new_findings(len(trees))
        scratch = Record(
            leaves=into.leaves,
            trees=len(trees),
            weights=zeros(np.float64, len(training)),
            met=zeros(np.int32, len(training) + 1),
            counts=zeros(np.float64, outcomes.last + 1, 2),
            curves=curves,
        )
        for start in starts.tolist():
            workers.check()
            stop = min(start + _ROWS, len(ranks))
            find_leaves(walker, record, into, start, stop)
            _draw_curves(members, outcomes, scratch, start, stop - start)

    with start_workers(threads, brief=len(ranks) * len(trees) < BRIEF) as workers:
        workers.share(visit, np.arange(0, len(ranks), _ROWS))
    return curves


@kernel
def _list_members(
    sampler: Record, walker: Record, batch: Record, members: Record, tree: int
) -> None:
    """Append a tree's rows leaf by leaf, so that leaf k's run from `ends[k]` to `ends[k + 1]`."""
    splitting, drawn = draw_rows(sampler, tree, ahead(members.bags, tree * sampler.bag_words))
    first, ends = splitting if drawn > splitting else 0, members.ends
    for start in range(first, drawn, BLOCK):
        size = min(BLOCK, drawn - start)
        walk(walker, batch.nodes, batch.roots[tree], ahead(sampler.rows, start), size)
        for i in range(size):
            leaf = members.homes[start + i] = batch.nodes[walker.reached[i] + LOW]
            ends[leaf + 1] += 1
    leaf = _leaves_before(batch, tree)
    place = ends[leaf]
    for later in range(leaf + 1, _leaves_before(batch, tree + 1) + 1):
        ends[later], place = place, place + ends[later]
    for i in range(first, drawn):
        members.rows[ends[members.homes[i] + 1]] = sampler.rows[i]
        ends[members.homes[i] + 1] += 1


@step
def _leaves_before(batch: Record, tree: int) -> int:
    """A tree has one more leaf than it has splits."""
    return int((batch.roots[tree] // NODE + tree) // 2 if tree < batch.trees else batch.leaves)


@kernel
def _draw_curves(
    members: Record, outcomes: Record, scratch: Record, first: int, count: int
) -> None:
    weights, met, counts = scratch.weights, scratch.met, scratch.counts
    for row in range(count):
        found = 0
        for tree in range(scratch.trees):  # Each tree's leaf lies far from the last one's.
            start = members.ends[max(scratch.leaves[tree * BLOCK + row], 0)]
            prefetch(members.rows, start)
            prefetch(members.rows, start + 16)
        for tree in range(scratch.trees):
            leaf = scratch.leaves[tree * BLOCK + row]
            if leaf >= 0:
                start, end = members.ends[leaf], members.ends[leaf + 1]
                share = 1 / (end - start)
                for i in range(start, end):
                    other = met[found] = members.rows[i]
                    found += weights[other] <= 0
                    weights[other] += share
        total = at_risk = own_weights = 0.0
        for i in range(found):
            total += weights[met[i]]
        for at in range(2 * outcomes.last + 2):
            counts[at] = 0
        for i in range(found):
            other = met[i]
            weight, weights[other] = weights[other] / total * outcomes.weights[other], 0
            counts[2 * outcomes.times[other] + outcomes.events[other]] += weight
            at_risk += weight
            own_weights += outcomes.weights[other]
        curve = ahead(scratch.curves, (first + row) * outcomes.last)
        _fill_curve(curve, outcomes, counts, at_risk - counts[0], abs(own_weights) > 1e-16)


@step
def _fill_curve(
    curve: Pointer, outcomes: Record, counts: Pointer, at_risk: float, defined: bool
) -> None:
    """`counts` holds each time's censored weight, and then its failed."""
    survival, logarithm = 1.0 if defined else math.nan, 0.0
    for time in range(1, outcomes.last + 1):
        failed = counts[2 * time + 1]
        if defined and at_risk > 0 and failed:
            if outcomes.nelson_aalen:
                logarithm -= failed / at_risk
                survival = math.exp(logarithm)
            else:
                survival = max(survival * (1 - failed / at_risk), 0.0) if survival else 0.0
        curve[time - 1] = survival
        at_risk = at_risk - failed - counts[2 * time]
