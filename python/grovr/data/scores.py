"""From a user's table of scores to `Scores`."""

import numpy as np

from grovr.core.arms import control_position
from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data.inputs import Rows


def as_scores(
    rows: Rows,
    Gamma: TableLike | Scores,
    *,
    control: object = None,
    needs_control: bool = True,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    lower_is_better: bool = False,
    cost: VectorLike | float = 0.0,
    name: str = "Gamma",
) -> Scores:
    """A column for each arm, aligned to `rows`. `cost` is that of any arm but the control.

    Where the control does not matter and is not named, the columns keep their order.
    """
    if isinstance(Gamma, Scores):
        if len(Gamma) != len(rows):
            raise InputError(f"{name} has {len(Gamma):,} rows, but the data have {len(rows):,}.")
        return Gamma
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
    each = rows.numbers(np.full(len(rows), cost) if np.isscalar(cost) else cost, "Cost")
    costs = np.outer(each, np.arange(len(arms)) > 0) if each.any() else None
    return Scores(values, tuple(arms), sample, lower_is_better, costs)
