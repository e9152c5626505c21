"""The design for an outcome that is simply measured, in two arms."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.core.overlap import assess_overlap
from grovr.core.scores import Scores
from grovr.core.seeds import derive_seed
from grovr.effects.cohort import Cohort, Fit, Fitting
from grovr.forests.causal import CausalForest, causal_forest, fit_propensity
from grovr.forests.regression import regression_forest


@dataclass(frozen=True)
class Measured:
    values: Floats

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        """By the very forest that grf's `causal_forest` grows from these rows and this seed."""
        rows = ~np.isnan(self.values)
        options, sample, W = (
            fitting.options(cohort, rows),
            cohort.sample(rows),
            cohort.treatment[rows],
        )
        X, propensity = _rows_of(cohort.covariates, rows), _propensity(cohort, rows, options)
        overlap = assess_overlap(sample, W, propensity)
        overlap |= {"known": cohort.propensity is not None, "ate": None}
        with causal_forest(X, self.values[rows], W, w_hat=propensity, **options) as forest:
            if overlap["poor"] or overlap["min"] <= 0 or overlap["max"] >= 1:
                overlap["ate"] = forest.average_treatment_effect(target_sample="overlap")
                _refuse_certain_assignment(propensity, overlap["ate"])
            ate = forest.average_treatment_effect()
            scores = forest.double_robust_scores(engine=fitting.engine).to_numpy()
            found = {"overlap": overlap, "calibration": _calibration(forest)}
            found |= {"importance": _importance(cohort, forest)}
            predicted = forest.predict()["predictions"].to_numpy()
        return Fit(rows, Scores(scores, TWO_ARMS, sample), ate, predicted, propensity, found)

    def predict_apart(self, cohort: Cohort, fitting: Fitting, X: Floats, test: Bools) -> Floats:
        """The `test` rows' effects, by forests that saw none of them and tell people apart by X."""
        observed = ~np.isnan(self.values)
        rows = observed & ~test
        # A ranking needs no variance estimates, and ranks as well with a quarter of the trees.
        trees = min(fitting.num_trees, max(500, fitting.num_trees // 4))
        fitting = replace(fitting, num_trees=trees, seed=derive_seed(fitting.seed, "ranking"))
        options, Y, W = fitting.options(cohort, rows), self.values[rows], cohort.treatment[rows]
        smaller = dict(options, num_trees=max(50, trees // 4), ci_group_size=1)
        with regression_forest(_rows_of(cohort.covariates, rows), Y, **smaller) as forest:
            y_hat = forest.predict()["predictions"].to_numpy()
        w_hat = _propensity(cohort, rows, options)
        options["compute_oob_predictions"] = False
        with causal_forest(_rows_of(X, rows), Y, W, y_hat, w_hat, **options) as ranker:
            predicted = ranker.predict(X[observed & test], num_threads=fitting.threads)
        return predicted["predictions"].to_numpy()


def _rows_of(matrix: Floats, rows: Bools) -> Floats:
    """A column that is empty in these rows becomes a constant. Neither can be split on."""
    taken = matrix[rows]
    taken[:, np.isnan(taken).all(axis=0)] = 0
    return taken


def _propensity(cohort: Cohort, rows: Bools, options: dict[str, Any]) -> Floats:
    if cohort.propensity is not None:
        return cohort.propensity[rows]
    if (key := rows.tobytes()) not in cohort.fitted_propensities:
        fitted = fit_propensity(
            _rows_of(cohort.covariates, rows), cohort.treatment[rows], **options
        )
        cohort.fitted_propensities[key] = fitted.to_numpy()
    return cohort.fitted_propensities[key]


def _refuse_certain_assignment(propensity: Floats, weighted: Estimate) -> None:
    if certain := int(((propensity <= 0) | (propensity >= 1)).sum()):
        raise InputError(
            f"The covariates decide the treatment in {certain:,} rows (a propensity of 0 or 1), so "
            f"no average effect exists for them. Where both arms occur, the overlap-weighted "
            f"effect is {weighted}. Leave out those rows or a covariate that restates treatment; "
            "if the rows are few, more trees may be enough."
        )


def _calibration(forest: CausalForest) -> Json:
    kept = ["estimate", "std_err", "p_value"]
    try:
        terms = forest.test_calibration()[kept].to_dict("records")
    except InputError:  # The forest predicts one effect for everyone.
        terms = [dict.fromkeys(kept)] * 2
    return dict(zip(("mean", "differential"), terms, strict=True))


def _importance(cohort: Cohort, forest: CausalForest) -> dict[str, float]:
    """By covariate: a category's levels are added together."""
    shares: dict[str, float] = defaultdict(float)
    for feature, share in zip(cohort.encoding.features, forest.variable_importance(), strict=True):
        shares[feature.column.name] += share
    return dict(sorted(shares.items(), key=lambda item: -item[1]))
