"""The instrumental forest."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.forests.effects import EffectForest
from grovr.forests.safeguards import is_binary
from grovr.forests.training import Training


class InstrumentalForest(EffectForest):
    """A fitted `instrumental_forest`."""

    kind = "instrumental_forest"
    assigned = "Z"
    score_inputs = ("debiasing_weights", "compliance_score")

    @property
    def z_hat(self) -> pd.Series:
        """The estimates of E[Z | X] that the forest was centred on."""
        return self._series("Z.hat")

    def double_robust_scores(self, *, compliance_score: VectorLike | None = None) -> pd.DataFrame:
        """Rewards for a policy tree: 0 under "control", and each row's score under "treated".

        `compliance_score` is the effect of Z on W in each row, by default from a causal forest.
        """
        return self._gains(compliance_score=compliance_score)


def instrumental_forest(
    X: TableLike,
    Y: VectorLike,
    W: VectorLike,
    Z: VectorLike,
    y_hat: VectorLike | float | None = None,
    w_hat: VectorLike | float | None = None,
    z_hat: VectorLike | float | None = None,
    *,
    treated: object = None,
    control: object = None,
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
    reduced_form_weight: float = 0,
    tune_parameters: str | Sequence[str] = "none",
    tune_num_trees: int = 200,
    tune_num_reps: int = 50,
    tune_num_draws: int = 1000,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    executor: Executor | None = None,
    progress: bool = True,
) -> InstrumentalForest:
    """Estimate the local effect τ(x) = Cov[Y, Z | X = x] / Cov[W, Z | X = x] with instrument Z.

    `reduced_form_weight` mixes in the splitting rule of a causal forest, which ignores Z. The other
    options are described in `causal_forest`.
    """
    data = Training(locals())
    outcome, treatment, instrument = data.numbers("Y"), data.treatment(), data.numbers("Z")
    values = np.unique(instrument)
    if len(values) == 1 or (len(values) == 2 and not is_binary(values)):
        raise InputError(f"Z must vary, and if binary be coded 0/1; it holds {values.tolist()}.")
    return data.grow(
        InstrumentalForest,
        Y=outcome,
        W=treatment,
        Z=instrument,
        y_hat=data.expectation("y_hat"),
        w_hat=data.expectation("w_hat", of=treatment),
        z_hat=data.expectation("z_hat", of=instrument),
    )
