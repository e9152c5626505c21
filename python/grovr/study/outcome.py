"""The whole analysis of one outcome: the unit of work that is saved, resumed and sent out."""

import threading
import warnings
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from threadpoolctl import threadpool_limits

from grovr.core.errors import GrovrWarning
from grovr.core.files import Json, plain
from grovr.display.progress import Bar
from grovr.effects.fit import Fit
from grovr.effects.subgroups import subgroups
from grovr.effects.summary import summarise
from grovr.study.allocation import allocate, audit
from grovr.study.design import Design
from grovr.study.designs import design_of
from grovr.study.disclosure import safe_subgroups
from grovr.study.rows import RowData

# An outcome's figures, and its packed `RowData`.
type Finished = tuple[Json, bytes]

STEPS = 2
# One forest at a time in a process, and each warning with its own outcome.
_one_at_a_time = threading.Lock()


@contextmanager
def alone() -> Iterator[list[str]]:
    """Yield a list that ends up holding the warnings of the work inside."""
    told: list[str] = []
    with (
        _one_at_a_time,
        # BLAS rounds differently with each number of threads, and workers have their own.
        threadpool_limits(1, user_api="blas"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", GrovrWarning)
        yield told
    ours = dict.fromkeys(str(w.message) for w in caught if issubclass(w.category, GrovrWarning))
    # grf's warning about propensities advises R arguments; the overlap figures say it in full.
    told += [text for text in ours if not text.startswith("Estimated treatment propensities")]


def fit_outcome(design: Design, outcome: str, threads: int | None, **sharing: Any) -> Fit:
    """Everyone's scores, with the outcome's direction and costs."""
    fit = design.fits.get(outcome)
    fit = fit or design_of(design, outcome).fit(design.cohort, design.fitting(threads, **sharing))
    costs, lower = design.costs(outcome), outcome in design.spec.lower_is_better
    if costs is not None and fit.received is not None:
        # Only those who take it up cost anything, and their scores estimate that without bias.
        costs = costs * fit.received.scores.values
    return replace(fit, scores=replace(fit.scores, lower_is_better=lower, costs=costs))


def analyse(
    design: Design,
    outcome: str,
    threads: int,
    advance: Bar | None = None,
    executor: Executor | None = None,
) -> Finished:
    """An `executor` shares out the trees of each forest."""
    advance, grown = advance or Bar(outcome, STEPS), 0

    def on_trees(count: int) -> None:
        nonlocal grown
        grown += count
        advance(f"{outcome}: {grown:,} trees grown", by=0)

    with alone() as told:
        fit = fit_outcome(design, outcome, threads, executor=executor, on_trees=on_trees)
        level = design.adjusted_level
        figures = summarise(fit, design.cohort, design.fitting(threads), level).to_dict()
        advance(f"{outcome}: effect estimated")
        rows = RowData.of(fit)
        if design.spec.keep_forests and outcome in design.spec.outcomes:
            rows.add_forests(fit, design.encoding)
        ruled, policy = allocate(design, outcome, fit, figures, rows, threads)
        groups, whole = safe_subgroups(design.groups(design.spec.subgroups), fit, policy)
        rows.add_subgroups(groups)
        figures |= ruled | {
            "subgroups": subgroups(fit, groups, 1 - design.spec.alpha),
            "fairness": audit(design, fit, policy, whole),
        }
    advance(f"{outcome}: done")
    return plain(figures | {"warnings": told}), rows.pack()
