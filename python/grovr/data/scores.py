"""From a user's table of scores to `Scores`."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grovr.core.arms import control_position, match_arms
from grovr.core.arrays import TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data.inputs import Rows, has_column_names

type Cost = VectorLike | float | Mapping[Hashable, VectorLike | float]


def as_scores(
    rows: Rows,
    Gamma: TableLike | Scores,
    *,
    control: object = None,
    needs_control: bool = True,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    lower_is_better: bool = False,
    cost: Cost = 0.0,
    name: str = "Gamma",
) -> Scores:
    """A column for each arm, aligned to `rows`. `cost` is that of any treatment, or of each.

    Where the control does not matter and is not named, the columns keep their order. A cost is
    added to any that `Scores` carry.
    """
    if isinstance(Gamma, Scores):
        if len(Gamma) != len(rows):
            raise InputError(f"{name} has {len(Gamma):,} rows, but the data have {len(rows):,}.")
        return _with_cost(rows, Gamma, cost)
    values, arms = rows.matrix(Gamma, name)
    if len(arms) < 2:
        raise InputError(
            f"{name} has one column, and needs one for each action. For effects, add a column "
            "of zeros before them as the reward of no treatment."
        )
    if (needs_control or control is not None) and (first := control_position(arms, control)):
        order = [first, *(position for position in range(len(arms)) if position != first)]
        values, arms = values[:, order], [arms[position] for position in order]
    sample = Sample.of(len(rows), rows.weights(sample_weights), rows.clusters(clusters))
    return _with_cost(rows, Scores(values, tuple(arms), sample, lower_is_better), cost)


def _with_cost(rows: Rows, scores: Scores, cost: Cost) -> Scores:
    treatments = scores.arms[1:]
    amounts = [cost] * len(treatments)
    if isinstance(cost, Mapping):
        if (order := match_arms(list(cost), treatments)) is None:
            raise InputError(f"cost must give one amount for each of {listing(treatments)}.")
        amounts = [list(cost.values())[position] for position in order]
    costs = np.zeros(scores.values.shape)
    for arm, each in enumerate(amounts, 1):
        costs[:, arm] = rows.numbers(
            np.full(len(rows), each) if np.isscalar(each) else each, "Cost"
        )
    if not costs.any():
        return scores
    return replace(scores, costs=costs if scores.costs is None else scores.costs + costs)


def read_scores(Gamma: TableLike | Scores, cost: Cost, **design: Any) -> tuple[Rows, Scores]:
    """Scores with their own rows. `design` holds the options of `as_scores`."""
    rows = Rows.of(Gamma.values if isinstance(Gamma, Scores) else Gamma)
    if not len(rows):
        raise InputError("There are no rows of scores.")
    return rows, as_scores(rows, Gamma, cost=cost, **design)


def aligned(rows: Rows, X: TableLike) -> TableLike:
    """The covariates in the order of the rows. An array stays one, to be matched by position."""
    frame = rows.align_frame(X, "X")
    return frame if has_column_names(X) else X
