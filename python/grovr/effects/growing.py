"""grf's forests on some of a cohort's rows, predicting for all of them, in either engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.effects.cohort import Cohort, Fitting
from grovr.forests import native
from grovr.forests.causal import causal_forest
from grovr.forests.engine import is_native
from grovr.forests.regression import regression_forest
from grovr.forests.safeguards import equal_draws_suffice, equalising_weights, weight_factor


@dataclass(frozen=True)
class Forest:
    """Out-of-bag `predictions` for the rows that it grew on, and ordinary ones for the others."""

    predictions: Floats
    importance: Floats
    trees: native.Trees | None = None


def options(cohort: Cohort, fitting: Fitting, rows: Bools) -> dict[str, Any]:
    """Those of a front end, for a forest on these rows."""
    return {
        "num_trees": fitting.num_trees,
        "sample_weights": None if cohort.weights is None else cohort.weights[rows],
        "clusters": None if cohort.units is None else cohort.units[rows],
        "equalize_cluster_weights": cohort.equalize_cluster_weights,
        "num_threads": fitting.threads,
        "seed": fitting.seed,
        "engine": fitting.engine,
        "progress": False,
    }


def for_nuisance(fitting: Fitting) -> dict[str, Any]:
    """Where grf's forests for its own Y.hat and W.hat differ from its causal forest."""
    return {"num_trees": max(50, fitting.num_trees // 4), "ci_group_size": 1}


def covariates(cohort: Cohort, rows: Bools) -> Floats:
    """Everyone's, where a column that is empty in `rows` is a constant. Neither can be split on."""
    return np.where(np.isnan(cohort.covariates[rows]).all(axis=0), 0, cohort.covariates)


def regression(cohort: Cohort, fitting: Fitting, rows: Bools, target: Floats) -> Forest:
    """E[target | X], bit for bit as `causal_forest` estimates its own Y.hat and W.hat."""
    growers = regression_forest, native.regression
    return _grow(cohort, fitting, rows, growers, [target], for_nuisance(fitting), keep=False)


def effects(
    cohort: Cohort, fitting: Fitting, rows: Bools, y: Floats, y_hat: Floats, w_hat: Floats
) -> Forest:
    """The causal forest of these rows, which lie in the control and one other arm."""
    given = [y, (cohort.treatment > 0).astype(np.float64), y_hat, w_hat]
    return _grow(cohort, fitting, rows, (causal_forest, native.causal), given, {}, fitting.keep)


def predictions(forest: Any, X: Floats, rows: Bools) -> Floats:
    """Everyone's, by row and column, from a front end's forest that grew on `rows`."""
    inside = forest.predict()["predictions"].to_numpy().reshape(rows.sum(), -1)
    outside = None if rows.all() else forest.predict(X[~rows])["predictions"].to_numpy()
    return _joined(rows, inside, outside)


def _grow(
    cohort: Cohort,
    fitting: Fitting,
    rows: Bools,
    growers: tuple[Any, Any],
    columns: list[Floats],
    settings: dict[str, Any],
    keep: bool,
) -> Forest:
    given, data = options(cohort, fitting, rows) | settings, [each[rows] for each in columns]
    if not is_native(fitting.engine, fitting.executor):
        X = covariates(cohort, rows)
        with growers[0](X[rows], *data, **given) as forest:
            importance = forest.variable_importance().to_numpy()
            return Forest(predictions(forest, X, rows)[:, 0], importance)
    weights, clusters = given.pop("sample_weights"), given.pop("clusters")
    # The front ends' own safeguards, without which no tree would split.
    if cohort.equalize_cluster_weights and not equal_draws_suffice(clusters):
        weights, given["equalize_cluster_weights"] = equalising_weights(clusters), False
    if weights is not None:
        weights = weights * weight_factor(weights, None, 1)
    del given["engine"]
    given |= {"executor": fitting.executor, "on_trees": fitting.on_trees}
    growing = native.Growing(threads=given.pop("num_threads"), **given)
    ranked = cohort.once("ranks", lambda: native.Ranked.of(cohort.covariates))
    inside, new = ranked, None
    if not rows.all():
        inside, new = (ranked.take(np.flatnonzero(each)) for each in (rows, ~rows))
    grown = growers[1](
        inside, *data, growing, weights=weights, clusters=clusters, new=new, keep=keep
    )
    return Forest(_joined(rows, grown.predictions, grown.new), grown.importance, grown.trees)


def _joined(rows: Bools, inside: Floats, outside: Floats | None) -> Floats:
    joined = np.empty((len(rows), *inside.shape[1:]))
    joined[rows] = inside
    if outside is not None:
        joined[~rows] = outside.reshape(-1, *inside.shape[1:])
    if not np.isfinite(joined).all():
        raise InputError(
            "A forest has no prediction for some rows: too few trees left them out, or nobody "
            "like them is in the other arm. Raise num_trees, or leave out a covariate that "
            "restates treatment."
        )
    return joined
