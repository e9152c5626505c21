"""What a forest is grown from, and the memory in which one thread grows its trees."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats
from grovr.forests.native.grower import grow_trees
from grovr.forests.native.layout import (
    AS_GIVEN,
    BALANCED_RULE,
    BINNED,
    BINNED_LEVELS,
    FLAGGED,
    LISTED,
    LOGRANK_RULE,
    NODE,
    STAGED,
    TIME,
)
from grovr.forests.native.leaves import new_walker
from grovr.forests.native.lists import ZEROS_FIRST
from grovr.forests.native.ranked import Ranked
from grovr.forests.native.records import Record, empty, zeros
from grovr.forests.native.sampling import Sampling
from grovr.forests.native.trees import Batch


@dataclass(frozen=True)
class Problem:
    """`given` is what each row brings to a split, and `summands` what it adds to its leaf."""

    covariates: Ranked
    sampling: Sampling
    labelling: int
    rule: int
    given: Floats
    summands: Floats
    whole_labels: bool = False
    fast_logrank: bool = False


class Columns:
    """Each column's form, and its slot among the listed columns or among the others.

    A row's codes are its ranks in the columns that are not listed, and then its flags.
    """

    def __init__(self, problem: Problem) -> None:
        ranks, count = problem.covariates.ranks, problem.sampling.columns
        self.levels = np.array([len(levels) for levels in problem.covariates.levels], np.int32)
        missing = ~ranks.all(axis=0)
        cuts = np.maximum((self.levels - 1) * (1 + missing) + missing, 0)
        # Flags cost a quarter of a histogram, but are summed whether or not their column is drawn.
        flagged = cuts * count <= 4 * min(problem.sampling.growing.columns_tried(count), count)
        listed = self.levels > BINNED_LEVELS
        self.forms = np.select([listed, flagged], [LISTED, FLAGGED], BINNED).astype(np.uint8)
        self.listed = np.flatnonzero(listed).astype(np.int32)
        self.slots = (np.where(listed, listed.cumsum(), (~listed).cumsum()) - 1).astype(np.int32)
        self.gappy = missing.astype(np.uint8)
        self.first_flags = np.append(0, (cuts * flagged).cumsum()).astype(np.int32)
        self.flag_start, self.flag_width = count - len(self.listed), int(self.first_flags[-1])
        self.codes = zeros(np.int8, len(ranks), -(-(self.flag_start + self.flag_width) // 32) * 32)
        for column in np.flatnonzero(~listed):
            own = self.codes[:, self.slots[column]] = ranks[:, column].astype(np.int8)
            if flagged[column]:
                lefts = [
                    own <= rank for rank in range(int(not missing[column]), self.levels[column])
                ]
                lefts += [left & (own > 0) for left in lefts[1:] if missing[column]]
                for at, left in enumerate(lefts, self.flag_start + self.first_flags[column]):
                    self.codes[:, at] = left


class Grower:
    """Grows up to `trees` of a problem's trees at a time, in one thread."""

    def __init__(self, problem: Problem, columns: Columns, trees: int) -> None:
        growing, sampler = problem.sampling.growing, problem.sampling.new_sampler()
        rows, listed = sampler.most_splitting_rows, len(columns.listed)
        id_bits, runs = rows.bit_length(), max(rows, BINNED_LEVELS + 1)
        fixed, leaf_width = problem.labelling == AS_GIVEN, problem.summands.shape[1]
        width = problem.given.shape[1] if fixed else 8
        smallest = max(growing.min_node_size, 1) + 1
        if problem.rule == BALANCED_RULE:
            smallest = max(smallest, 4 * growing.min_node_size)
        list_space = rows * listed + 8 * (rows // smallest + 2)
        words, bins = int(columns.levels.max()) // 64 + 1, np.arange(8 * (BINNED_LEVELS + 2))
        survival = problem.rule == LOGRANK_RULE
        time_words = int(problem.given[:, TIME].max() + 1) // 64 + 1 if survival else 0
        words, times = max(words, time_words), rows + 1 if survival else 0
        self.work = Record(
            sampler=sampler,
            walker=new_walker(problem.covariates.ranks),
            # The data.
            all_ranks=problem.covariates.ranks,
            all_codes=columns.codes,
            code_width=columns.codes.shape[1],
            columns=len(columns.levels),
            levels=columns.levels,
            forms=columns.forms,
            first_form=LISTED if listed else BINNED,
            last_form=BINNED if BINNED in columns.forms else LISTED,
            slots=columns.slots,
            first_flags=columns.first_flags,
            flag_start=columns.flag_start,
            flag_width=columns.flag_width,
            listed=listed,
            listed_columns=columns.listed,
            gappy=columns.gappy,
            any_missing=columns.gappy.any(),
            given=problem.given,
            given_width=problem.given.shape[1],
            summands=problem.summands,
            leaf_width=leaf_width,
            # The rules.
            labelling=problem.labelling,
            rule=problem.rule,
            whole_labels=problem.whole_labels and not growing.imbalance_penalty,
            alpha=float(growing.alpha),
            penalty=float(growing.imbalance_penalty),
            reduced_form_weight=float(growing.reduced_form_weight),
            min_node_size=growing.min_node_size,
            smallest_parent=smallest,
            prune=growing.honesty_prune_leaves,
            # A tree's rows, by id.
            capacity=rows,
            ranks=zeros(np.int32, listed, rows),
            codes=zeros(np.int8, rows, columns.codes.shape[1]),
            # One node's rows, by place.
            terms=zeros(np.float64, rows, width),
            width=width,
            marks=zeros(np.int32, 1 << id_bits, 4),
            moves=zeros(np.int32, 1 << id_bits),
            # The nodes' ids, inputs and sorted lists. A level's go into the other buffer.
            ids=zeros(np.int32, 2, rows),
            inputs=zeros(np.float64, 2, rows, problem.given.shape[1]),
            lists=zeros(np.int32, 2, list_space),
            list_space=list_space,
            id_bits=id_bits,
            id_mask=(1 << id_bits) - 1,
            keyed_run=max(2, rows // ((1 << 31 - id_bits) - 2) + 1),  # So that the keys suffice.
            tied=zeros(np.uint8, listed),
            zeros_first=ZEROS_FIRST,
            present=zeros(np.int64, words),
            before=zeros(np.int32, words),
            keys=zeros(np.int32, rows),
            # One node's search.
            node=zeros(np.float64, width + 4),
            least=zeros(np.float64, 2),
            limits=zeros(np.int32, 8),
            bounds=zeros(np.float64, len(columns.levels)),
            lane_bounds=zeros(np.float32, 8),
            flag_bounds=zeros(np.float32, columns.flag_width + 16),
            chosen=zeros(np.int32, len(columns.levels) + 8),
            starts=zeros(np.int64, 8),
            zeros_and_ones=np.repeat([0.0, 1.0], 4),
            flag_sums=zeros(np.int32, 4, 16),
            staged_places=zeros(np.int32, STAGED + 4, 8),
            staged_keys=zeros(np.int32, STAGED + 4, 8),
            bins=zeros(np.int32, BINNED_LEVELS + 1, 8, 4),
            bin_places=(4 * bins).astype(np.int32),
            bin_keys=(bins // 8 + 1).astype(np.int32),
            runs=zeros(np.float64, runs, width),
            run_ranks=zeros(np.int32, runs),
            order=zeros(np.int32, runs + 1),
            counting=np.arange(rows + 64, dtype=np.int32),
            left=zeros(np.float64, max(width, 3 * times + 140)),
            fast_logrank=problem.fast_logrank,
            time_words=time_words,
            times=zeros(np.float64, times, 8),
            ladder=zeros(np.float64, 3 * times + 140),
            best=zeros(np.float64, 8),
            # The tree as it was grown.
            nodes=zeros(np.int32, 2 * rows, NODE),
            waiting=zeros(np.int64, 2 * rows, NODE),
            heirs=zeros(np.int32, 2 * rows),
            sums=zeros(np.float64, rows, leaf_width),
            filling=zeros(np.int64, 2),  # The range of `sampler.rows` that filled the leaves.
            homes=zeros(np.int32, problem.sampling.rows),
            # The trees kept. Most of this room is never touched.
            kept_nodes=empty(np.int32, trees * 2 * rows, NODE),
            kept_means=empty(np.float64, trees * rows, leaf_width),
            ends=zeros(np.int64, 2),
            roots=zeros(np.int32, trees),
            grown=zeros(np.int32, trees),
            bags=zeros(np.int64, trees, sampler.bag_words),
        )

    def grow(self, first: int, count: int) -> Batch:
        work = self.work
        work.ends[:] = work.bags[:count] = 0
        grow_trees(work, first, count)
        return Batch(
            work.kept_nodes[: work.ends[0] // NODE].copy(),
            work.roots[:count].copy(),
            work.kept_means[: work.ends[1]].copy(),
            work.grown[:count].copy(),
            work.bags[:count].copy(),
        )
