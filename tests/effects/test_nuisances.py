from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import grovr
from effects.cohorts import cohort_of, figures_of, fit_of, near
from grovr.core import ridge as ridges
from grovr.effects.measured import Measured
from grovr.effects.nuisance.blend import Task, blend
from grovr.effects.nuisance.boosting import boost
from grovr.effects.nuisance.splines import splines


def confounded(n=2000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 12))
    health = X.sum(axis=1) / 12**0.5
    return X, rng.random(n) < expit(0.8 * health), 1.5 * health + rng.normal(size=n), health


@pytest.mark.parametrize("folds", [None, np.arange(60) % 4])
def test_ridge_predictions_are_those_of_refits_without_the_row_or_fold(monkeypatch, folds):
    monkeypatch.setattr(ridges, "PENALTIES", np.array([0.1]))
    rng = np.random.default_rng(0)
    X, arm, weights = rng.normal(size=(60, 3)), rng.integers(0, 2, 60), rng.uniform(0.5, 2, 60)
    y, design = X[:, 0] + arm + rng.normal(size=60), np.column_stack([np.eye(2)[arm], X])
    found, groups = (
        ridges.ridge(X, arm, y, weights, folds),
        np.arange(60) if folds is None else folds,
    )
    for row in range(60):
        weighted = design.T * weights / weights.mean() * (groups != groups[row])
        slopes = np.linalg.solve(weighted @ design + np.diag([0, 0, 6, 6, 6]), weighted @ y)
        assert found[row] == pytest.approx(slopes[:2] + X[row] @ slopes[2:], abs=1e-5)


def test_logistic_ridge_is_close_to_refits_without_the_row(monkeypatch):
    monkeypatch.setattr(ridges, "PENALTIES", np.array([0.02]))
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 3))
    y = 1.0 * (rng.random(100) < expit(X[:, 0]))
    found = ridges.ridge(X, np.zeros(100, int), y, np.ones(100), chance=True)
    for row in range(10):
        refit = LogisticRegression(C=0.5).fit(np.delete(X, row, 0), np.delete(y, row))
        assert found[row, 0] == pytest.approx(refit.predict_proba(X[[row]])[0, 1], abs=0.004)


@pytest.mark.parametrize(("learner", "error"), [(splines, 0.15), (boost, 0.4)])
def test_a_learner_finds_curves_and_interactions_under_both_arms(learner, error):
    rng = np.random.default_rng(0)
    X, arm = rng.uniform(-2, 2, size=(1500, 5)), rng.integers(0, 2, 1500)
    means = np.abs(X[:, [0]]) + np.outer(X[:, 1], [0, 1]) + 0.5 * X[:, [2]] * X[:, [3]]
    y = means[np.arange(1500), arm] + rng.normal(0, 0.5, 1500)
    found = learner(X, arm, y, np.ones(1500), np.arange(1500) % 5, False, rng)
    assert np.sqrt(((found - means) ** 2).mean()) < error


@pytest.mark.parametrize(
    "truth", [lambda X: 2.0 * (X[:, 0] * X[:, 1] > 0), lambda X: 3.0 * (X[:, 2] > 0.34)]
)
def test_splines_find_a_pure_interaction_and_a_step_between_their_knots(truth):
    rng = np.random.default_rng(0)
    X, arm = rng.normal(size=(1500, 8)), np.zeros(1500, int)
    y = truth(X) + rng.normal(0, 0.5, 1500)
    found = splines(X, arm, y, np.ones(1500), np.arange(1500) % 5, False, rng)
    assert np.sqrt(((found[:, 0] - truth(X)) ** 2).mean()) < 0.2


def test_the_blend_never_learns_a_row_from_its_own_cluster():
    rng = np.random.default_rng(0)
    cluster = np.arange(1000) // 10
    X, y = rng.normal(size=(100, 4))[cluster], rng.normal(size=100)[cluster]
    errors = [
        np.var(y - blend(Task(X, cluster * 0, y, np.ones(1000), units), rng).predictions[:, 0])
        for units in (cluster, np.arange(1000))
    ]
    assert errors[1] < 0.3 * y.var() < 0.9 * y.var() < errors[0]


def test_the_blend_follows_the_weights_and_learns_from_missingness():
    rng = np.random.default_rng(0)
    x, heavy = rng.normal(size=1000), np.arange(1000) % 2
    missing = rng.random(1000) < 0.3
    y = np.where(missing, 3, x * (2 * heavy - 1))
    X = np.where(missing, np.nan, x)[:, None]
    found = blend(Task(X, heavy * 0, y, 1 + 99.0 * heavy, np.arange(1000)), rng).predictions[:, 0]
    assert np.abs(found - np.where(missing, 3, x)).mean() < 0.1


def test_many_small_confounders_are_adjusted_for_and_plain_grf_is_said_to_fail():
    X, W, Y, _ = confounded()
    blended, plain = (figures_of(cohort_of(X, W), Y, nuisance=each) for each in ("blend", "grf"))
    assert near(blended["ate"], 0) and not blended["adjustment"]["failed"]
    assert plain["ate"]["ci_low"] > 0.3 and plain["adjustment"]["failed"]
    assert plain["adjustment"]["bias"]["estimate"] == pytest.approx(
        plain["ate"]["estimate"], abs=0.15
    )
    assert fit_of(cohort_of(X, W), Y, nuisance="grf").no_rule.startswith("Adjustment failed")


def test_one_wild_value_in_each_confounder_does_not_undo_the_adjustment():
    X, W, Y, _ = confounded()
    X[np.arange(12), np.arange(12)] = 999_999
    found = figures_of(cohort_of(X, W), Y)["ate"]
    assert near(found, 0) and found["std_err"] < 0.065


def test_a_confounding_site_is_adjusted_for_even_if_it_is_the_cluster():
    rng = np.random.default_rng(0)
    site = rng.integers(0, 40, 1600)
    rich = 2 * (site % 2) - 1
    X = pd.DataFrame({"site": pd.Categorical(site), "age": rng.normal(size=1600)})
    W, Y = rng.random(1600) < 0.5 + 0.25 * rich, rich + rng.normal(size=1600)
    assert near(figures_of(cohort_of(X, W), Y)["ate"], 0)
    clustered = figures_of(cohort_of(X, W, clusters=site), Y)
    assert near(clustered["ate"], 0) and clustered["ate"]["std_err"] < 0.08
    assert not clustered["adjustment"]["failed"]
    assert (cohort_of(X, site % 2, clusters=site).left_out_together == site).all()


@pytest.mark.parametrize("equalize", [False, True])
@pytest.mark.parametrize("declared", [False, True])
def test_a_declared_trial_and_plain_grf_on_complete_cases_keep_grfs_estimate(declared, equalize):
    rng = np.random.default_rng(0)
    X, W, clusters = rng.normal(size=(400, 3)), rng.integers(0, 2, 400), np.arange(400) // 8
    Y = np.where(declared | (rng.random(400) < 0.8), X[:, 0] * W + rng.normal(size=400), np.nan)
    rows, weights = ~np.isnan(Y), None if equalize else rng.uniform(0.5, 2, 400)
    given = {"clusters": clusters, "weights": weights, "equalize_cluster_weights": equalize}
    options = {} if declared else {"nuisance": "grf", "complete_cases": True}
    found = figures_of(cohort_of(X, W, 0.5 if declared else None, **given), Y, **options)
    forest = grovr.causal_forest(
        *(values[rows] for values in (X, Y, W)),
        w_hat=0.5 if declared else None,
        clusters=clusters[rows],
        sample_weights=None if equalize else weights[rows],
        equalize_cluster_weights=equalize,
        num_trees=100,
        seed=1,
    )
    expected = forest.average_treatment_effect().estimate
    assert found["ate"]["estimate"] == pytest.approx(expected, abs=1e-12)
    tested = forest.test_calibration().iloc[1]
    assert found["calibration"]["differential"]["std_err"] == pytest.approx(tested["std_err"])


def test_neither_threads_nor_the_engine_change_a_score():
    X, W, Y, _ = confounded(400)
    Y[::7] = np.nan
    first, *others = (
        fit_of(cohort_of(X, W), Y, **options).scores.values
        for options in ({}, {"threads": 3}, {"engine": "r"})
    )
    assert all((first == other).all() for other in others)


def test_an_executor_changes_no_score_and_every_tree_is_counted():
    X, W, Y, _ = confounded(300)
    counted = []
    with ThreadPoolExecutor(2) as pool:
        shared = fit_of(cohort_of(X, W), Y, executor=pool, on_trees=counted.append)
    assert (shared.scores.values == fit_of(cohort_of(X, W), Y).scores.values).all()
    assert sum(counted) == 50 + 50 + 100


def test_the_unit_of_the_outcome_and_of_the_weights_does_not_matter():
    X, W, Y, _ = confounded(600)
    usual = figures_of(cohort_of(X, W), Y)["ate"]
    tiny = figures_of(cohort_of(X, W, weights=np.full(600, 2.0**-40)), Y * 2.0**40)["ate"]
    assert tiny["estimate"] / 2.0**40 == pytest.approx(
        usual["estimate"], abs=0.1 * usual["std_err"]
    )


def test_a_users_regressor_joins_the_blend_where_it_predicts_best():
    rng = np.random.default_rng(0)
    X, W = rng.uniform(-1, 1, (1200, 2)), rng.integers(0, 2, 1200)
    Y = np.sin(6 * X.sum(axis=1)) + rng.normal(0, 0.1, 1200)
    fit = fit_of(cohort_of(X, W, 0.5), Y, nuisance=KNeighborsRegressor(3))
    assert fit.learners["outcome"]["regressor"] > 0.4
    with pytest.raises(grovr.InputError, match="scikit-learn regressor"):
        fit_of(cohort_of(X, W), Y, nuisance="lasso")


def test_a_users_own_predictions_are_used_as_grf_uses_them():
    X, W, Y, health = confounded(600)
    w_hat, y_hat = expit(0.8 * health), 1.5 * health
    cohort = cohort_of(X, W, w_hat=np.column_stack([1 - w_hat, w_hat]))
    forest = grovr.causal_forest(X, Y, W, y_hat, w_hat, num_trees=100, seed=1)
    found = figures_of(cohort, Measured(Y, y_hat))["ate"]["estimate"]
    assert found == pytest.approx(forest.average_treatment_effect().estimate, abs=1e-12)


def test_a_covariate_that_restates_treatment_is_refused():
    X, W, Y, _ = confounded(400)
    with pytest.raises(grovr.InputError, match="decide the treatment"):
        fit_of(cohort_of(np.column_stack([X[:, 0], W]), W), Y)


def test_the_strongest_confounder_is_the_one_whose_omission_moves_a_regression_most():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(800, 3)), columns=["outcome_only", "both", "arm_only"])
    W = rng.random(800) < expit(0.7 * X.both + X.arm_only)
    Y = (2 * X.outcome_only + X.both + rng.normal(size=800)).to_numpy()
    found = figures_of(cohort_of(X, W), Y)
    full, short = (
        np.linalg.lstsq(np.column_stack([W, np.ones(800), kept]), Y)[0][0]
        for kept in (X, X.drop(columns="both"))
    )
    strongest, ratio = (
        found["evalue"]["strongest_confounder"],
        np.exp(0.91 * (short - full) / Y.std(ddof=1)),
    )
    assert found["evalue"]["needed"] and strongest["covariate"] == "both"
    assert strongest["shift"] == pytest.approx(short - full, rel=1e-4)
    assert strongest["evalue"] == pytest.approx(ratio + np.sqrt(ratio * (ratio - 1)), rel=1e-4)
    trial = figures_of(cohort_of(X, rng.integers(0, 2, 800), 0.5), Y)
    assert not trial["evalue"]["needed"]
