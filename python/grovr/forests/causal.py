"""The causal forest."""

from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.checks import check_choice
from grovr.forests import coefficients
from grovr.forests.effects import ACTIONS, EffectForest
from grovr.forests.local_linear import predict_with_correction
from grovr.forests.regression import RegressionForest
from grovr.forests.training import Training


class CausalForest(EffectForest):
    """A fitted `causal_forest`."""

    kind = "causal_forest"
    score_inputs = ("debiasing_weights",)
    predict = predict_with_correction
    test_calibration = coefficients.test_calibration

    def double_robust_scores(self, *, engine: str = "r") -> pd.DataFrame:
        """Each row's doubly robust reward under "control" and "treated", for a policy tree.

        `engine="r"` calls policytree; "native" does the same arithmetic here, and needs grf alone.
        The scores carry no weights: see `observation_weights`.
        """
        check_choice("engine", engine, ("r", "native"))
        self._require_binary("double_robust_scores")
        self.score_options({}, averaged=False)
        if engine == "r":
            return self._by_action("double_robust_scores", ACTIONS)
        y, w, y_hat, w_hat = map(self.field, ("Y.orig", "W.orig", "Y.hat", "W.hat"))
        effect = self._out_of_bag()
        control, treated = y_hat - w_hat * effect, y_hat + (1 - w_hat) * effect
        scores = [
            (y - control) * ((1 - w) / (1 - w_hat)) + control,
            (y - treated) * (w / w_hat) + treated,
        ]
        return pd.DataFrame(np.column_stack(scores), self.index, ACTIONS)


def causal_forest(
    X: TableLike,
    Y: VectorLike,
    W: VectorLike,
    y_hat: VectorLike | float | None = None,
    w_hat: VectorLike | float | None = None,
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
) -> CausalForest:
    """Estimate τ(x) = E[Y(1) − Y(0) | X = x], or a partial effect when W is continuous.

    The options are grf's, with its defaults, and mean the same in every forest.

    Args:
        X: Covariates: pandas, NumPy, Arrow or polars. Text and missing values are allowed.
        Y: The outcome. pandas arguments are matched to X by index, and others by position.
        W: The treatment: 0/1, boolean, two named levels, or a number with more than two values.
        y_hat: Estimates of E[Y | X]; by default from a regression forest.
        w_hat: Estimates of E[W | X], such as a trial's known probability of treatment.
        treated: The treated level of a W that is not 0/1 or boolean.
        control: The other level, as an alternative to `treated`.
        num_trees: More trees give steadier estimates, and confidence intervals need many.
        sample_weights: Each row's weight in estimation.
        clusters: Each row's cluster, of any type. Trees sample whole clusters.
        equalize_cluster_weights: Give each cluster, not each row, the same weight.
        sample_fraction: The share of rows, or of clusters, that each tree draws.
        mtry: Columns tried at a split; by default min(⌈√p + 20⌉, p).
        min_node_size: The target for the smallest leaf.
        honesty: Place splits and fill leaves with different rows.
        honesty_fraction: The share of a tree's draw that places its splits.
        honesty_prune_leaves: Prune the leaves that honesty leaves empty.
        alpha: The smallest share of a node that a split may send to one side.
        imbalance_penalty: How hard uneven splits are penalised.
        stabilize_splits: Take the treatment into account in a split's balance.
        ci_group_size: Trees grown on each half-sample; 2 or more allows variance estimates.
        tune_parameters: "none", "all", or names of options to choose by cross-validation.
        tune_num_trees: Trees in each trial forest.
        tune_num_reps: Trial forests.
        tune_num_draws: Candidates scored by the model of the trials' errors.
        compute_oob_predictions: Keep out-of-bag predictions from the fit.
        num_threads: By default all cores. It does not change the result.
        seed: Passed to grf unchanged. Without one, a fresh seed is drawn and kept as `.seed`.
        engine: "native" grows grf's trees many times faster, and "r" runs grf itself. "auto" is
            native wherever the two give the same numbers.
        executor: A `concurrent.futures` executor or a Dask client, to share out the trees.
        progress: Show a long fit's progress on stderr.
    """
    data = Training(locals())
    outcome, treatment = data.numbers("Y"), data.treatment()
    return data.grow(
        CausalForest,
        Y=outcome,
        W=treatment,
        y_hat=data.expectation("y_hat"),
        w_hat=data.expectation("w_hat", of=treatment),
    )


def fit_propensity(
    X: TableLike,
    W: VectorLike,
    *,
    seed: int,
    treated: object = None,
    control: object = None,
    num_trees: int = 2000,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    num_threads: int | None = None,
    engine: str = "auto",
    progress: bool = True,
) -> pd.Series:
    """Estimate E[W | X], bit for bit as an untuned `causal_forest` with these options would.

    Pass it as `w_hat`, so that outcomes on the same rows share one propensity forest.
    `num_trees` is the causal forest's; this forest has a quarter as many, and at least 50.
    """
    fixed = {"min_node_size": 5, "honesty": True, "honesty_fraction": 0.5, "ci_group_size": 1}
    data = Training(locals() | fixed)
    data.options["num_trees"] = max(50, num_trees // 4)
    with data.grow(RegressionForest, Y=data.treatment()) as forest:
        return pd.Series(forest._out_of_bag(), forest.index, name="w_hat")
