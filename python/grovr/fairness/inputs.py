"""The scores and covariates that a user hands to an audit."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from grovr.core.arms import match_arms
from grovr.core.arrays import TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.inputs import Rows, has_column_names
from grovr.data.scores import as_scores

type Cost = VectorLike | float | Mapping[Hashable, VectorLike | float]


def read_scores(Gamma: TableLike | Scores, cost: Cost, **design: Any) -> tuple[Rows, Scores]:
    """`design` holds the options of `as_scores`. Any cost is added to those that Scores carry."""
    rows = Rows.of(Gamma.values if isinstance(Gamma, Scores) else Gamma)
    if not len(rows):
        raise InputError("There are no rows to audit.")
    scores = as_scores(rows, Gamma, **design)
    treatments = scores.arms[1:]
    by_arm = cost if isinstance(cost, Mapping) else dict.fromkeys(treatments, cost)
    if (order := match_arms(list(by_arm), treatments)) is None:
        raise InputError(f"cost must give one amount for each of {listing(treatments)}.")
    costs = np.zeros(scores.values.shape)
    for arm, each in enumerate((list(by_arm.values())[position] for position in order), 1):
        amounts = np.full(len(rows), each) if np.isscalar(each) else each
        costs[:, arm] = rows.numbers(amounts, "Cost")
    if costs.any():
        scores = replace(scores, costs=costs if scores.costs is None else scores.costs + costs)
    return rows, scores


def aligned(rows: Rows, X: TableLike) -> TableLike:
    """The covariates in the order of the rows. An array stays one, to be matched by position."""
    frame = rows.align_frame(X, "X")
    return frame if has_column_names(X) else X
