"""Forests for right-censored times."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.data.inputs import Rows
from grovr.forests.base import Forest
from grovr.forests.effects import EffectForest
from grovr.forests.options import number_list
from grovr.forests.safeguards import check_follow_up, is_binary
from grovr.forests.training import Training

# Bytes for each row and time: grf holds several matrices of curves at once.
CURVE_BYTES, CAUSAL_CURVE_BYTES = 32, 96


class SurvivalForest(Forest):
    """A fitted `survival_forest`."""

    kind = "survival_forest"

    def predict(
        self,
        newdata: TableLike | None = None,
        *,
        failure_times: VectorLike | None = None,
        prediction_times: str = "curve",
        prediction_type: str | None = None,
        num_threads: int | None = None,
    ) -> pd.DataFrame:
        """Survival past each time under "predictions", for `newdata` or out-of-bag.

        The times and `prediction_type` are by default the fit's. With `prediction_times="time"`,
        `failure_times` holds one time for each row, and "predictions" is one column.
        """
        if prediction_times == "time":
            rows = self.rows() if newdata is None else Rows.of(newdata)
            own_times = rows.numbers(failure_times, "failure_times")
            return self._predict(locals(), failure_times=own_times)
        times = self.field("failure.times") if failure_times is None else _grid(failure_times)
        return self._predict(locals(), pd.Index(times, name="time"), failure_times=times)


def survival_forest(
    X: TableLike,
    Y: VectorLike,
    D: VectorLike,
    *,
    failure_times: VectorLike | None = None,
    num_trees: int = 1000,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 15,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    prediction_type: str = "Kaplan-Meier",
    compute_oob_predictions: bool = True,
    fast_logrank: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> SurvivalForest:
    """Estimate S(t, x) = P[T > t | X = x] from times Y, where D is 1 for an event, 0 if censored.

    `failure_times` is a grid to round times down to; `prediction_type` is "Kaplan-Meier" or
    "Nelson-Aalen"; `fast_logrank` approximates the splitting rule. The other options are described
    in `causal_forest`.
    """
    data = Training(locals())
    times, events = _times_and_events(data)
    grid = None if failure_times is None else _grid(failure_times)
    # grf would leave out the events that come before the grid.
    if grid is not None and grid[0] > (first := times[events == 1].min()):
        raise InputError(f"failure_times must start at or before the first event, {first:g}.")
    size = len(times) * len(np.unique(times[events == 1]) if grid is None else grid)
    return data.grow(
        SurvivalForest, reserve=size * CURVE_BYTES, Y=times, D=events, failure_times=grid
    )


class CausalSurvivalForest(EffectForest):
    """A fitted `causal_survival_forest`."""

    kind = "causal_survival_forest"

    def double_robust_scores(self) -> pd.DataFrame:
        """Rewards for a policy tree: 0 under "control", and each row's score under "treated"."""
        return self._gains()


def causal_survival_forest(
    X: TableLike,
    Y: VectorLike,
    W: VectorLike,
    D: VectorLike,
    w_hat: VectorLike | float | None = None,
    *,
    treated: object = None,
    control: object = None,
    target: str = "RMST",
    horizon: float,
    failure_times: VectorLike | None = None,
    num_trees: int = 2000,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    tune_parameters: str | Sequence[str] = "none",
    compute_oob_predictions: bool = True,
    fast_logrank: bool = False,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> CausalSurvivalForest:
    """Estimate the effect of W on survival up to `horizon`, given X = x.

    The `target` "RMST" is the difference in E[min(T, horizon)], and "survival.probability" that in
    P[T > horizon]. Y, D, `failure_times` and `fast_logrank` are as in `survival_forest`, and the
    other options as in `causal_forest`.
    """
    data = Training(locals())
    (times, events), treatment = _times_and_events(data), data.treatment()
    used = np.minimum(times, horizon) if target == "RMST" else times
    grid = np.unique(used) if failure_times is None else _grid(failure_times)
    if horizon <= times.min() or (target != "RMST" and horizon >= times.max()):
        raise InputError(
            f"horizon must lie within follow-up, which runs from {times.min():g} to "
            f"{times.max():g}; got {horizon:g}."
        )
    check_follow_up(times, events, treatment, horizon)
    if grid[0] > times.min():
        raise InputError(f"failure_times must start at or before the first time, {times.min():g}.")
    if len(grid) < 3:
        raise InputError("grf needs three or more distinct times, in Y up to horizon or in a grid.")
    return data.grow(
        CausalSurvivalForest,
        reserve=len(times) * len(grid) * CAUSAL_CURVE_BYTES,
        Y=times,
        W=treatment,
        D=events,
        w_hat=data.expectation("w_hat", of=treatment),
        failure_times=None if failure_times is None else grid,
    )


def _times_and_events(data: Training) -> tuple[Floats, Floats]:
    times, events = data.numbers("Y"), data.numbers("D")
    if times.min() < 0:
        raise InputError(f"Y holds times, which cannot be negative; its least is {times.min():g}.")
    if not is_binary(events):
        raise InputError(
            f"D must be 1 for an event and 0 if censored; it has {np.unique(events)[:5].tolist()}."
        )
    if not events.any():
        raise InputError("D is 0 in every row: no event was observed.")
    return times, events


def _grid(failure_times: VectorLike) -> Floats:
    grid = number_list("failure_times", failure_times)
    if (np.diff(grid) <= 0).any():
        raise InputError("failure_times must increase, with no repeats.")
    return grid
