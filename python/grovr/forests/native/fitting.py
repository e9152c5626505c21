"""Growing a forest on threads, or on an executor's workers, and predicting as its trees arrive."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain
from typing import Any, cast

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.compiled import start_workers
from grovr.display.progress import progress
from grovr.forests.native.forest import BATCH, BRIEF, Leaves, Tally, Task, Trees, importance, run
from grovr.forests.native.ranked import Ranked, ranks_among
from grovr.forests.native.trees import Batch, Packed
from grovr.forests.native.workspace import Columns, Grower, Problem

LONG_FIT = 20_000_000  # Rows × trees. A smaller forest is done before anyone looks for a bar.
SHIPMENTS = 128  # The most tasks that a forest is divided into, for an executor.


@dataclass
class Grown:
    """A forest's results. Those for the training rows are out of bag, and NaN where undefined."""

    predictions: Floats
    importance: Floats
    tally: Tally
    new: Floats | None = None
    variances: Floats | None = None
    new_variances: Floats | None = None
    trees: Trees | None = None


def fit(
    problem: Problem,
    leaves: Leaves,
    *,
    new: Floats | Ranked | None = None,
    variance: bool = False,
    keep: bool = False,
) -> Grown:
    covariates, sampling, growing = problem.covariates, problem.sampling, problem.sampling.growing
    tallies = [Tally.of(covariates.ranks, len(leaves.sources), out_of_bag=True)]
    if new is not None:
        ranks = ranks_among(covariates.levels, new)
        tallies.append(Tally.of(ranks, len(leaves.sources), out_of_bag=False))

    def digest(batch: Batch) -> tuple[Ints, Packed | None]:
        packed = batch.packed(leaves.sources) if keep or variance else None
        return batch.split_counts(4, sampling.columns), packed

    counts, kept = np.zeros((4, sampling.columns), np.int64), []
    for splits, packed in grow(problem, leaves, tallies, digest):
        counts += splits
        kept += [packed] if packed else []
    grown = Grown(leaves.estimates(tallies[0].totals), importance(counts), tallies[0])
    if new is not None:
        grown.new = leaves.estimates(tallies[1].totals)
    if kept:
        trees = Trees(Packed.joined(kept), leaves, covariates.levels, growing.ci_group_size)
        grown.trees = trees if keep else None
        if variance:
            grown.variances = trees.variances(tallies[0], sampling, growing.threads)
        if variance and new is not None:
            grown.new_variances = trees.variances(tallies[1], None, growing.threads)
    return grown


def grow[T](
    problem: Problem, leaves: Leaves, tallies: list[Tally], digest: Callable[[Batch], T]
) -> Iterator[T]:
    """Each batch's digest, in order. One round is digested and tallied while the next one grows."""
    growing, rows = problem.sampling.growing, problem.sampling.rows
    work = rows * growing.trees
    with (
        start_workers(growing.threads, brief=work < BRIEF) as workers,
        progress(
            "Growing trees", growing.trees, show=growing.progress and work >= LONG_FIT
        ) as advance,
    ):
        rounds: Iterator[list[Task]]
        if growing.executor is None:
            rounds = _rounds(problem, range(growing.trees), workers.count)
        else:
            rounds = _shipped_rounds(problem, leaves, growing.executor)
        batches: list[Batch] = []
        for tasks in chain(rounds, [[]]):
            # Small tasks at the end of a round keep every thread busy until it is over.
            parts = 1 if workers.count == 1 else 2 * workers.count
            adding = [task for tally in tallies for task in tally.tasks(batches, parts)]
            digesting: list[Task] = [partial(digest, batch) for batch in batches]
            done = run(workers, tasks + adding + digesting)
            batches = cast(list[Batch], done[: len(tasks)])
            if trees := sum(map(len, batches)):
                advance("trees", by=trees)
                if growing.on_trees:
                    growing.on_trees(trees)
            yield from cast(list[T], done[len(tasks + adding) :])


def _batch_size(problem: Problem, trees: int, threads: int) -> int:
    group = problem.sampling.growing.ci_group_size
    return group * max(
        min(BATCH // problem.sampling.rows // group, -(-trees // (group * threads))), 1
    )


def _rounds(problem: Problem, trees: range, threads: int) -> Iterator[list[Task]]:
    size, columns = _batch_size(problem, len(trees), threads), Columns(problem)
    growers = [Grower(problem, columns, size) for _ in trees[::size][:threads]]
    for firsts in batched(trees[::size], threads):
        yield [
            partial(grower.grow, first, min(size, trees.stop - first))
            for grower, first in zip(growers, firsts, strict=False)
        ]


type Shipment = list[tuple[Packed, Ints | None]]


class _Parcel:
    """Keeps Dask from searching the problem for tasks, and rebuilding it."""

    def __init__(self, problem: Problem) -> None:
        growing = replace(problem.sampling.growing, executor=None, on_trees=None)
        # Growing needs only the number of levels, so the values themselves stay behind.
        levels = tuple(np.empty((len(own), 0)) for own in problem.covariates.levels)
        self.problem = replace(
            problem,
            covariates=Ranked(problem.covariates.ranks, levels),
            sampling=replace(problem.sampling, growing=growing),
        )


def _grow_shipment(parcel: _Parcel, leaves: Leaves, trees: range) -> Shipment:
    batches = (cast(Batch, task()) for (task,) in _rounds(parcel.problem, trees, 1))
    return [(batch.packed(leaves.sources), batch.bags) for batch in batches]


def _shipped_rounds(problem: Problem, leaves: Leaves, executor: Any) -> Iterator[list[Task]]:
    def unpack(packed: Packed, bags: Ints | None) -> Batch:
        return replace(next(packed.batches(len(packed.sizes), leaves.sources)), bags=bags)

    submit = partial(executor.submit, _grow_shipment, _Parcel(problem), leaves)
    if client := getattr(executor, "_client", executor if hasattr(executor, "scatter") else None):
        # A Dask task's result reaches each worker once, and outlives the loss of any.
        parcel = client.submit(copy, _Parcel(problem), pure=False)
        submit = partial(client.submit, _grow_shipment, parcel, leaves, pure=False)
    trees = range(problem.sampling.growing.trees)
    size = _batch_size(problem, len(trees), 1)
    size *= max(8, -(-len(trees) // (size * SHIPMENTS)))
    futures: deque[Future[Shipment]] = deque(
        submit(trees[first : first + size]) for first in trees[::size]
    )
    try:
        while futures:
            for part in futures[0].result():
                yield [partial(unpack, *part)]
            futures.popleft()
    finally:
        for future in futures:
            future.cancel()
