"""The rows that each tree draws, and the columns that each node tries.

Neither depends on the outcomes. So a kept forest needs only its seed, and the number of nodes that
each tree grew, to find again which rows were out of bag.
"""

import math
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, routine, step
from grovr.core.errors import InputError
from grovr.forests.native.growing import Growing
from grovr.forests.native.records import Pointer, Record, ahead, zeros
from grovr.forests.native.stream import (
    new_stream,
    next_word,
    poisson,
    reseed,
    shuffle,
    skip,
    uniform,
)


@dataclass(frozen=True)
class Sampling:
    """How a forest samples. A unit is a cluster or, without clusters, a row."""

    growing: Growing
    rows: int
    columns: int
    grf_width: int  # The columns of grf's matrix, which also holds outcomes and weights.
    members: Ints  # The rows, cluster by cluster. Empty without clusters.
    starts: Ints  # Where each cluster starts among the members, and where the last one ends.

    @classmethod
    def of(
        cls, growing: Growing, shape: tuple[int, ...], others: int, clusters: Ints | None
    ) -> "Sampling":
        rows, columns = shape
        drawn, share = rows * growing.sample_fraction, growing.honesty_fraction
        if drawn < 1 or (growing.honesty and min(drawn * share, drawn * (1 - share)) < 1):
            raise InputError(f"{rows:,} rows are too few for a forest: a tree would draw none.")
        if growing.ci_group_size > 1 and growing.sample_fraction > 0.5:
            raise InputError("sample_fraction must be at most 0.5, unless ci_group_size=1.")
        members = starts = np.zeros(0, np.int32)
        if clusters is not None:
            if len(clusters) != rows:
                raise InputError(f"clusters has {len(clusters):,} values for {rows:,} rows.")
            # grf numbers the clusters in order of first appearance.
            _, first, codes = np.unique(clusters, return_index=True, return_inverse=True)
            members = np.argsort(first[codes], kind="stable").astype(np.int32)
            starts = np.append(0, np.bincount(codes)[first.argsort()].cumsum()).astype(np.int32)
        return cls(growing, rows, columns, columns + others, members, starts)

    def new_sampler(self) -> Record:
        growing, sizes = self.growing, np.diff(self.starts)
        units, fraction = len(sizes) or self.rows, growing.sample_fraction
        grouped = growing.ci_group_size > 1
        shared = int(units * (0.5 if grouped else fraction))
        drawn = math.ceil(shared * (fraction * 2)) if grouped else shared
        splitting = math.ceil(drawn * growing.honesty_fraction) if growing.honesty else drawn
        each, most = 1, splitting
        if len(sizes):
            each = sizes.min() if growing.equalize_cluster_weights else sizes.max()
            most = np.sort(np.minimum(sizes, each))[::-1][:splitting].sum()
        return Record(
            stream=new_stream(self.rows, growing.columns_tried(self.columns)),
            seed=growing.seed,
            group=growing.ci_group_size,
            honest=growing.honesty,
            clustered=len(sizes) > 0,
            members=self.members,
            starts=self.starts,
            rows_of_each=each,
            unit_count=units,
            shared_count=shared,
            drawn_count=drawn,
            splitting_count=splitting,
            most_splitting_rows=max(int(most), 1),
            shared=zeros(np.int32, units),  # A group's half-sample.
            drawn=zeros(np.int32, drawn),  # A tree's units, in the order that grf keeps.
            units=zeros(np.int32, shared),
            rows=zeros(np.int32, self.rows),  # Those that place splits, then those for leaves.
            bag_words=-(-self.rows // 64),
            columns=self.columns,
            few_columns=self.grf_width // 10,
            column_mask=(1 << (self.columns - 1).bit_length()) - 1,
            tried=zeros(np.int32, self.columns),
            taken=zeros(np.uint8, self.columns),
        )


@step
def _copy(source: Pointer, target: Pointer, count: int) -> None:
    for i in range(count):
        target[i] = source[i]


@routine
def draw_rows(sampler: Record, tree: int, bag: Pointer) -> tuple[int, int]:
    """Fill `sampler.rows`, and set a bit of `bag` for each row that is not out of bag.

    Gives the number of rows that place splits, and the number in all.
    """
    stream, units, count = sampler.stream, sampler.units, sampler.drawn_count
    if tree % sampler.group == 0:
        reseed(stream, (sampler.seed + tree // sampler.group) & 0xFFFFFFFF)
        for i in range(sampler.unit_count):
            sampler.shared[i] = i
        shuffle(stream, sampler.shared, sampler.unit_count, sampler.shared_count)
    _copy(sampler.shared, units, sampler.shared_count)
    if sampler.group > 1:
        shuffle(stream, units, sampler.shared_count, count)
    _copy(units, sampler.drawn, count)
    if sampler.honest:
        shuffle(stream, units, count, count)
    if not sampler.clustered:
        for i in range(count):
            row = sampler.rows[i] = units[i]
            bag[row >> 6] |= 1 << (row & 63)
        return sampler.splitting_count, count
    splitting = total = 0
    for i in range(count):
        start, rows = sampler.starts[units[i]], ahead(sampler.rows, total)
        size = sampler.starts[units[i] + 1] - start
        for j in range(size):
            row = rows[j] = sampler.members[start + j]
            bag[row >> 6] |= 1 << (row & 63)
        if size > sampler.rows_of_each:
            shuffle(stream, rows, size, sampler.rows_of_each)
        total += min(size, sampler.rows_of_each)
        if i < sampler.splitting_count:
            splitting = total
    return splitting, total


@routine
def draw_columns(sampler: Record, needed: bool) -> int:
    """Fill `sampler.tried`, and give their number. Even a node that is too small to split draws."""
    stream, tried, columns = sampler.stream, sampler.tried, sampler.columns
    count: int = max(min(poisson(stream), columns), 1)
    if count < sampler.few_columns:
        found = 0
        while found < count:
            column = next_word(stream) & sampler.column_mask if columns > 1 else 0
            if column < columns and not sampler.taken[column]:
                sampler.taken[column], tried[found] = 1, column
                found += 1
        for i in range(count):
            sampler.taken[tried[i]] = 0
    elif needed:
        for i in range(columns):
            tried[i] = i
        for i in range(count):
            other = min(int(i + uniform(stream) * (columns - i)), columns - 1)
            tried[i], tried[other] = tried[other], tried[i]
    else:
        skip(stream, count)
    return count


@kernel
def redraw(sampler: Record, past: Record) -> None:
    """The bags of `past.count` trees from `past.first`, given the nodes that each one grew."""
    for i in range(past.count):
        draw_rows(sampler, past.first + i, ahead(past.bags, i * sampler.bag_words))
        if (past.first + i + 1) % sampler.group:
            for _ in range(past.grown[i]):
                draw_columns(sampler, False)
