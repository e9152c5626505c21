"""Inputs on which grf's trees stop splitting, or its answer is wrong, with no word from grf."""

import math

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError

# grf does not split a node whose weighted covariance of the treatments has a determinant below
# 1e-10. This leaves room for nodes that vary less than the whole sample.
SMALLEST_VOLUME = 1e-6
FEWEST_FOLLOWED, MOST_UNSEEN = 0.01, 0.02


def is_binary(values: Floats) -> bool:
    return bool(np.isin(values, (0, 1)).all())


def equal_draws_suffice(clusters: Ints) -> bool:
    """Whether trees have rows enough when grf cuts every cluster to the size of the smallest."""
    sizes = np.unique(clusters, return_counts=True)[1]
    return bool(sizes.min() * len(sizes) >= min(3 * math.sqrt(len(clusters)), len(clusters)))


def equalising_weights(clusters: Ints) -> Floats:
    """Weights that average 1 and give every cluster the same total."""
    weights: Floats = 1 / np.bincount(clusters)[clusters]
    return weights / weights.mean()


def weight_factor(weights: Floats | None, treatments: Floats | None, contrasts: int) -> float:
    """What to multiply the weights by, so that their unit and a dose's do not stop the splitting.

    A power of two changes no rounding, so trees that grf could grow anyway stay the same.
    """
    scale = 0.0 if weights is None else math.log2(weights.mean())
    if treatments is not None:
        spreads = [1.0 if is_binary(column) else column.std() for column in treatments.T]
        scale += 2 * float(np.log2(spreads).mean())
    return 2.0 ** -round(scale) if scale * contrasts < math.log2(SMALLEST_VOLUME) else 1.0


def check_variances(predictions: Floats, variances: Floats) -> None:
    """grf reports a variance under about 1e-10 as 0, whatever the outcome's unit."""
    if (variances == 0).mean() > 0.5 and 0 < np.ptp(predictions) < 0.01:
        raise InputError(
            f"The predictions span only {np.ptp(predictions):.2g}, and grf rounds such small "
            "variances to 0. Multiply the outcome, or divide a dose, by 1,000 or more."
        )


def check_follow_up(times: Floats, events: Floats, treatment: Floats, horizon: float) -> None:
    """Refuse a horizon that an arm's survivors were not followed to. grf takes them for dead."""
    arms = {" in the control arm": treatment == 0, " in the treated arm": treatment == 1}
    for where, rows in (arms if is_binary(treatment) else {"": times >= 0}).items():
        ends, at, counts = np.unique(times[rows], return_inverse=True, return_counts=True)
        at_risk, died = counts[::-1].cumsum()[::-1], np.bincount(at, events[rows])
        lost = (counts - died) * (ends < horizon)
        if not lost.any():
            continue
        last = np.flatnonzero(lost)[-1]
        followed = np.prod(1 - lost / np.maximum(at_risk - died, 1))
        alive = np.prod(1 - (died / at_risk)[: last + 1])
        past_all = horizon > times.max() and not followed
        if past_all or (followed < FEWEST_FOLLOWED and alive > MOST_UNSEEN):
            raise InputError(
                f"horizon must lie within follow-up; got {horizon:g}. Follow-up{where} ends at "
                f"{ends[last]:g} with {alive:.1%} still free of the event, and the data do not "
                f"say how long they last. Use a horizon of at most {ends[last]:g}."
            )
