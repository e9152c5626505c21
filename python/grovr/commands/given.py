"""Scores, costs and other figures that a file already holds, by the names of their columns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from grovr.core.columns import find
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.inputs import Rows
from grovr.data.scores import as_scores

if TYPE_CHECKING:  # It loads the forests, which applying a rule does without.
    from grovr.commands.model import Model


def check_source(model: "Model", scores: Sequence[str] | None) -> None:
    fitting = [model.treatment, model.outcome]
    if any(fitting) if scores else not (all(fitting) and model.covariates):
        raise InputError(
            "Give either --scores for each arm, or --treatment, --outcome and --covariates to "
            "fit them."
        )


def values_in(frame: pd.DataFrame, given: Any) -> Any:
    """An option's value, with each name of a column replaced by the column."""
    if isinstance(given, Mapping):
        return {arm: values_in(frame, value) for arm, value in given.items()}
    return frame[find(frame, given)] if isinstance(given, str) else given


def scores_in(
    frame: pd.DataFrame, names: Sequence[str], model: "Model", *, lower_is_better: bool
) -> Scores:
    return as_scores(
        Rows.of(frame),
        frame[[find(frame, name) for name in names]],
        control=model.control,
        clusters=values_in(frame, model.cluster),
        sample_weights=values_in(frame, model.weight),
        lower_is_better=lower_is_better,
        name="--scores",
    )
