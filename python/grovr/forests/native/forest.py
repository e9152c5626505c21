"""A kept forest, and the predictions that come from its leaves' means."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.compiled import Workers, start_workers
from grovr.forests.native import spread
from grovr.forests.native.layout import BLOCK, FILLED, MEAN_WEIGHT
from grovr.forests.native.leaves import add_leaves, find_leaves, new_findings, new_walker
from grovr.forests.native.ranked import Ranked, ranks_among
from grovr.forests.native.records import Record, zeros
from grovr.forests.native.sampling import Sampling, redraw
from grovr.forests.native.spread import WZ, YZ, ZZ, W, Y, Z
from grovr.forests.native.trees import Batch, Packed, stored_means

BRIEF = 200_000  # Below this many rows × trees, threads cost more than they save.
BATCH = 250_000  # The rows × trees of one task, which is as long as Ctrl-C may wait.

type Task = Callable[[], object]


@dataclass(frozen=True)
class Leaves:
    """What a kind of forest keeps in a leaf, and how estimates follow from a row's mean leaf.

    An estimate is instrumental, or else each of `outputs` means over the one at `denominator`.
    """

    sources: tuple[int, ...]  # For each mean, the first that always equals it.
    in_grf: tuple[int, ...]  # The means that grf stores, in its order.
    instrumental: bool = False
    outputs: int = 1
    denominator: int = MEAN_WEIGHT

    def fits(self, means: Floats) -> Floats:
        """Rows × outputs × (the estimate, its denominator, what else its variance needs)."""
        weight = means[:, MEAN_WEIGHT]
        if not self.instrumental:
            below = means[:, [self.denominator] * self.outputs]
            return np.stack([means[:, Y : Y + self.outputs] / below, below], axis=2)
        y, w, z = means[:, Y], means[:, W], means[:, Z]
        below = means[:, WZ] * weight - w * z
        effect = (means[:, YZ] * weight - y * z) / below
        return np.stack([effect, below, (y - w * effect) / weight, weight, z], axis=1)[:, None]

    @np.errstate(all="ignore")
    def estimates(self, totals: Floats) -> Floats:
        return self.shaped(self.fits(means_of(totals))[:, :, 0])

    def shaped(self, values: Floats) -> Floats:
        return np.ascontiguousarray(values[:, 0] if self.outputs == 1 else values)


def means_of(totals: Floats) -> Floats:
    return totals / totals[:, [FILLED]]


@dataclass(frozen=True)
class Tally:
    """Rows whose leaves are being summed. Threads share the rows, so each sum keeps tree order."""

    ranks: Ints
    totals: Floats
    out_of_bag: bool

    @classmethod
    def of(cls, ranks: Ints, width: int, *, out_of_bag: bool) -> "Tally":
        return cls(ranks, zeros(np.float64, len(ranks), width), out_of_bag)

    def ranges(self, parts: int) -> list[tuple[int, int]]:
        rows = len(self.ranks)
        size = max(-(-rows // (parts * 64)), 4) * 64
        return [(start, min(start + size, rows)) for start in range(0, rows, size)]

    def tasks(self, batches: list[Batch], parts: int) -> list[Task]:
        records = [batch.record(batch.bags if self.out_of_bag else None) for batch in batches]

        def add(start: int, stop: int) -> None:
            walker, into = new_walker(self.ranks), Record(totals=self.totals)
            for record in records:
                add_leaves(walker, record, into, start, stop)

        return [partial(add, *rows) for rows in self.ranges(parts)] if batches else []


def run(workers: Workers, tasks: list[Task]) -> list[object]:
    return workers.map(lambda task: task(), tasks)


def importance(counts: Ints, decay_exponent: float = 2) -> Floats:
    """grf's variable importance, from the splits at each depth on each column."""
    shares = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    weights = np.array([math.pow(depth + 1, -decay_exponent) for depth in range(len(counts))])
    result: Floats = shares.T @ weights / float(weights.astype(np.longdouble).cumsum()[-1])
    return result


@dataclass(frozen=True)
class Trees:
    """A forest's splits and leaf means, with no training rows."""

    packed: Packed
    leaves: Leaves
    levels: tuple[Floats, ...]
    group: int

    def __len__(self) -> int:
        return len(self.packed.sizes)

    def predict(self, new: Floats | Ranked, *, threads: int | None = None) -> Floats:
        return self.leaves.estimates(
            self.tally(ranks_among(self.levels, new), None, threads).totals
        )

    def trimmed(self) -> "Trees":
        """With only the levels at which some tree splits."""
        starts = np.cumsum([0, *(len(levels) + 1 for levels in self.levels)])
        firsts = starts[self.packed.tests[self.packed.tests >= 0] // 2]
        used = np.zeros(starts[-1], np.bool_)
        used[firsts + self.packed.thresholds] = True
        used[starts[:-1]] = False  # A missing value is no level.
        below = used.cumsum(dtype=np.int32)
        thresholds = below[firsts + self.packed.thresholds] - below[firsts]
        masks = np.split(used, starts[1:-1])
        levels = tuple(own[mask[1:]] for own, mask in zip(self.levels, masks, strict=True))
        return replace(self, packed=replace(self.packed, thresholds=thresholds), levels=levels)

    def is_sound(self) -> bool:
        """Whether trees from a file are safe to walk. The kernels check no bounds."""
        leaves, width = self.leaves, len(self.leaves.sources)
        return (
            self.packed.is_sound(len(self.levels), len(stored_means(leaves.sources)))
            and width % 4 == 0
            and 0 < leaves.outputs <= width - Y
            and (not leaves.instrumental or (width, leaves.outputs) == (8, 1))
            and 0 <= leaves.denominator < width
            and set(leaves.sources) <= set(range(width))
            and self.group > 0
            and len(self) % self.group == 0
        )

    def split_counts(self, depths: int) -> Ints:
        counts = [batch.split_counts(depths, len(self.levels)) for batch in self.batches(0, None)]
        return np.asarray(np.sum(counts, axis=0))

    def batches(self, rows: int, bagged: Sampling | None) -> Iterator[Batch]:
        """Whole groups of trees; with the bags that they drew, if `bagged` says how."""
        size = max(4 * BATCH // max(rows, 4 * int(self.packed.sizes[0])) // self.group, 1)
        sampler, first = bagged and bagged.new_sampler(), 0
        for batch in self.packed.batches(min(size, 256) * self.group, self.leaves.sources):
            if sampler:
                bags = zeros(np.int64, len(batch), sampler.bag_words)
                redraw(sampler, Record(first=first, count=len(batch), grown=batch.grown, bags=bags))
                batch = replace(batch, bags=bags)
            first += len(batch)
            yield batch

    def tally(self, ranks: Ints, bagged: Sampling | None, threads: int | None) -> Tally:
        tally = Tally.of(ranks, len(self.leaves.sources), out_of_bag=bagged is not None)
        with start_workers(threads, brief=len(ranks) * len(self) < BRIEF) as workers:
            for batch in self.batches(len(ranks), bagged):
                run(workers, tally.tasks([batch], workers.count))
        return tally

    @np.errstate(all="ignore")
    def variances(self, tally: Tally, bagged: Sampling | None, threads: int | None) -> Floats:
        fits = self.leaves.fits(means_of(tally.totals))
        divisor: Floats | float = 1.0
        if self.leaves.denominator != MEAN_WEIGHT:  # A causal survival forest divides at the end.
            divisor, fits[:, :, 1] = fits[:, :, 1] * fits[:, :, 1], 1
        second = self._second_pass(spread.add_variances, fits, tally, bagged, threads)
        spread.debias(second, second.sums.size // 4)
        return self.leaves.shaped(second.sums[:, :, 0] / divisor)

    @np.errstate(all="ignore")
    def errors(
        self, tally: Tally, bagged: Sampling, y: Floats, z: Floats | None, threads: int | None
    ) -> tuple[Floats, Floats]:
        """Each training row's debiased error and excess error, given its outcome and instrument."""
        means, trees = means_of(tally.totals), tally.totals[:, FILLED]
        if z is None:
            fits = self.leaves.fits(means)
            residual = fits[:, 0, 0] - y
        else:
            weight, mean_y, mean_z = means[:, MEAN_WEIGHT], means[:, Y], means[:, Z]
            effect = means[:, YZ] * weight - mean_y * mean_z
            effect /= means[:, ZZ] * weight - mean_z * mean_z
            residual = y - (z - mean_z / weight) * effect - mean_y / weight
            fits = np.column_stack([trees[:, None] * means, y, z, residual])[:, None]
        bias = self._second_pass(spread.add_errors, fits, tally, bagged, threads).sums[:, 0, 3]
        bias = bias / (trees * (trees - 1)) if z is None else bias * ((trees - 1) / trees)
        bias[trees <= (1 if z is None else 5)] = np.nan
        return residual * residual - bias, bias

    def _second_pass(
        self,
        add: Callable[[Record, Record, Record, int, int], None],
        fits: Floats,
        tally: Tally,
        bagged: Sampling | None,
        threads: int | None,
    ) -> Record:
        rows, outputs, width = fits.shape
        second = Record(
            fits=np.ascontiguousarray(fits),
            fit_width=width,
            outputs=outputs,
            instrumental=self.leaves.instrumental,
            denominator=self.leaves.denominator,
            group=self.group,
            sums=zeros(np.float64, rows, outputs, 4),
        )

        def visit(batch: Record, start: int, stop: int) -> None:
            walker = new_walker(tally.ranks)
            into = new_findings(batch.trees)
            for first in range(start, stop, BLOCK):
                find_leaves(walker, batch, into, first, min(first + BLOCK, stop))
                add(batch, into, second, first, min(first + BLOCK, stop))

        with start_workers(threads, brief=rows * len(self) < BRIEF) as workers:
            for batch in self.batches(rows, bagged):
                record = batch.record(batch.bags)
                run(
                    workers, [partial(visit, record, *part) for part in tally.ranges(workers.count)]
                )
        return second
