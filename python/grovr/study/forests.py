"""The forests that a study grows, each with the study's weights, clusters and size."""

from typing import Any

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.seeds import derive_seed
from grovr.forests.causal import CausalForest, causal_forest, fit_propensity
from grovr.forests.regression import regression_forest
from grovr.study.design import Design


def _options(design: Design, rows: Bools, seed: int, threads: int) -> dict[str, Any]:
    return {
        "num_trees": design.spec.num_trees,
        "sample_weights": None if design.weights is None else design.weights[rows],
        "clusters": None if design.clusters is None else design.clusters[rows],
        "equalize_cluster_weights": design.spec.equalize_cluster_weights,
        "num_threads": threads,
        "seed": seed,
        "progress": False,
    }


def _rows_of(matrix: Floats, rows: Bools) -> Floats:
    """A column that is empty in these rows becomes a constant. Neither can be split on."""
    taken = matrix[rows]
    taken[:, np.isnan(taken).all(axis=0)] = 0
    return taken


def _propensity(design: Design, rows: Bools, options: dict[str, Any]) -> Floats:
    if design.propensity is not None:
        return design.propensity[rows]
    if (key := rows.tobytes()) not in design.fitted_propensities:
        fitted = fit_propensity(
            _rows_of(design.covariates, rows), design.treatment[rows], **options
        )
        design.fitted_propensities[key] = fitted.to_numpy()
    return design.fitted_propensities[key]


def outcome_forest(design: Design, outcome: str, threads: int) -> CausalForest:
    """The very forest that grf's `causal_forest` grows from these rows and the study's seed."""
    rows = design.observed(outcome)
    options = _options(design, rows, design.spec.seed, threads)
    X = _rows_of(design.covariates, rows)
    Y, W = design.outcomes[outcome][rows], design.treatment[rows]
    return causal_forest(X, Y, W, w_hat=_propensity(design, rows, options), **options)


def held_out_effects(design: Design, outcome: str, threads: int) -> Floats:
    """The held-out rows' effects, predicted by forests that saw none of those rows.

    They adjust for every covariate but tell people apart only by what a rule may use.
    """
    observed = design.observed(outcome)
    rows = observed & ~design.test
    options = _options(design, rows, derive_seed(design.spec.seed, "ranking"), threads)
    # A ranking needs no variance estimates, and ranks as well with a quarter of the trees.
    trees = options["num_trees"] = min(design.spec.num_trees, max(500, design.spec.num_trees // 4))
    Y, W = design.outcomes[outcome][rows], design.treatment[rows]
    smaller = dict(options, num_trees=max(50, trees // 4), ci_group_size=1)
    with regression_forest(_rows_of(design.covariates, rows), Y, **smaller) as forest:
        y_hat = forest.predict()["predictions"].to_numpy()
    X, w_hat = design.policy_covariates, _propensity(design, rows, options)
    options["compute_oob_predictions"] = False
    with causal_forest(_rows_of(X, rows), Y, W, y_hat, w_hat, **options) as ranker:
        predicted = ranker.predict(X[observed & design.test], num_threads=threads)
    return predicted["predictions"].to_numpy()
