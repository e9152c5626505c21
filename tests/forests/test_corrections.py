"""Inputs on which grf itself is wrong, each against a truth that is known."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import grovr
from forests.samples import ARM, DOSE, FULL, SMALL, WEIGHTS, W, X, Y, Z, causal, fit, fitted
from grovr.core.estimate import Sample
from grovr.forests.linear import calibration, robust_fit

QUICK = {"num_trees": 100, "seed": 1}


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def covers(found, truth):
    return abs(found.estimate - truth) < 3 * found.std_err


@pytest.mark.parametrize("target", ["treated", "control"])
def test_the_effect_in_one_arm_allows_for_clusters_whose_effects_differ(target, rng):
    school = np.repeat(np.arange(60), 15)
    wealth, w = rng.normal(size=60)[school], rng.integers(0, 2, 900)
    y = 2 * np.sign(wealth) * w + rng.normal(size=900)
    forest = grovr.causal_forest(wealth[:, None], y, w, w_hat=0.5, clusters=school, **QUICK)
    found = forest.average_treatment_effect(target_sample=target)
    assert found.std_err == pytest.approx(2 / 60**0.5, rel=0.15)


@pytest.mark.parametrize("target", ["all", "treated", "control", "overlap"])
def test_averages_of_separate_rows_subtract_as_independent_ones(target):
    average = causal(sample_weights=WEIGHTS).average_treatment_effect
    high, low = (average(target_sample=target, subset=s) for s in (FULL.a > 0.5, FULL.a <= 0.5))
    assert (high - low).estimate == high.estimate - low.estimate
    # Within one arm, grf's own errors leave out how effects and residuals vary together.
    assert (high - low).std_err == pytest.approx(np.hypot(high.std_err, low.std_err), rel=0.1)


def test_averages_that_share_rows_subtract_as_paired_ones():
    forest, high = causal(), (FULL.a > 0.5).to_numpy()
    part, rest, whole = (forest.average_treatment_effect(subset=s) for s in (high, ~high, None))
    assert (part - whole).std_err == pytest.approx((~high).mean() * (part - rest).std_err, rel=0.1)
    with pytest.raises(grovr.InputError, match="one fit"):
        whole - causal().average_treatment_effect()


def test_a_contrast_of_two_arms_is_the_mean_difference_of_their_scores():
    forest = fitted("multi_arm_causal_forest")
    scores, found = forest.get_scores()["second"], forest.contrast(2, "1", outcome="second")
    gaps, clusters = scores["2 - 0"] - scores["1 - 0"], forest.clusters
    assert found.estimate == pytest.approx(np.average(gaps, weights=WEIGHTS))
    sums = np.bincount(clusters, WEIGHTS * (gaps - found.estimate)) / WEIGHTS.sum()
    assert found.std_err == pytest.approx(np.sqrt((sums**2).sum() * 40 / 39))
    row = forest.average_treatment_effect().loc["first", "1 - 0"]
    assert forest.contrast(0, 1, outcome="first").estimate == -row["estimate"]
    assert forest.contrast(1, outcome="first").to_dict() == row.to_dict()


def confounded(rng, strength):
    covariates = rng.normal(size=(2000, 12))
    health = covariates.sum(axis=1) / 12**0.5
    w = (rng.random(2000) < expit(strength * health)) * 1
    return covariates, 1.5 * health + rng.normal(size=2000), w


def test_confounding_that_the_forests_leave_in_is_reported_and_corrected(rng):
    forest = grovr.causal_forest(*confounded(rng, 0.8), **QUICK)
    for target in ("all", "treated", "overlap"):
        with pytest.warns(grovr.GrovrWarning, match="still predict treatment"):
            found = forest.average_treatment_effect(target_sample=target)
        assert not covers(found, 0)
        assert covers(found.corrected, 0)
    assert found.to_frame()["corrected_estimate"][0] == found.corrected.estimate


def test_confounding_of_one_arm_among_several_is_corrected(rng):
    covariates, y, w = confounded(rng, 0.8)
    arm = np.where(w, rng.integers(1, 3, 2000), 0)
    with pytest.warns(grovr.GrovrWarning, match="still predict treatment"):
        found = grovr.multi_arm_causal_forest(covariates, y, arm, **QUICK).contrast(2)
    assert not covers(found, 0)
    assert covers(found.corrected, 0)


def test_a_randomised_treatment_needs_no_correction(rng):
    forest = grovr.causal_forest(*confounded(rng, 0), **QUICK)
    assert forest.average_treatment_effect().corrected is None


def survival(rng, ends, horizon, **options):
    w = rng.integers(0, 2, 600)
    life, end = rng.exponential(np.where(w, 10, 5)).round(), np.array(ends)[w]
    data = rng.normal(size=(600, 2)), np.minimum(life, end), w, life < end
    return grovr.causal_survival_forest(*data, 0.5, horizon=horizon, **QUICK | options)


@pytest.mark.parametrize("target", ["RMST", "survival.probability"])
def test_a_horizon_past_an_arms_follow_up_is_refused(target, rng):
    with pytest.raises(grovr.InputError, match="within follow-up"):
        survival(rng, [5, 5], 5.1, target=target)
    with pytest.raises(grovr.InputError, match=r"treated arm ends at 5 .* at most 5"):
        survival(rng, [9, 5], 7, target=target)


def test_a_horizon_may_reach_the_end_of_follow_up_or_pass_every_death(rng):
    assert covers(survival(rng, [5, 5], 5).average_treatment_effect(), 0.78)
    assert covers(survival(rng, [1000, 1000], 500).average_treatment_effect(), 5)


def test_one_tiny_cluster_leaves_clusters_equal_and_the_trees_their_rows(rng):
    covariates, clusters = rng.normal(size=(2000, 3)), np.r_[40, np.arange(1, 2000) // 50]
    rich = covariates[:, 0] > 0
    w, y = (rng.random(2000) < 0.25 + 0.5 * rich) * 1, 2 * rich + rng.normal(size=2000)
    options = {"clusters": clusters, "equalize_cluster_weights": True, **QUICK}
    with pytest.warns(grovr.GrovrWarning, match="draws only 1 from each cluster"):
        forest = grovr.causal_forest(covariates, y, w, **options)
    assert forest.y_hat[rich].mean() - forest.y_hat[~rich].mean() > 1.8
    assert np.bincount(clusters, forest.observation_weights) == pytest.approx(1)
    with pytest.raises(grovr.InputError, match="smallest clusters"):
        grovr.quantile_forest(covariates, y, **options)


UNIT = 2.0**-30


@pytest.mark.parametrize(
    "grow",
    [
        lambda unit: causal(W=DOSE * unit),
        lambda unit: grovr.lm_forest(X, Y, np.c_[DOSE, WEIGHTS] * unit, **SMALL),
        lambda unit: grovr.instrumental_forest(X, Y, (W + DOSE / 9) * unit, Z, **SMALL),
    ],
)
def test_the_unit_of_a_dose_changes_only_the_unit_of_its_effects(grow):
    small, usual = (grow(unit).predict(estimate_variance=True) for unit in (UNIT, 1))
    np.testing.assert_allclose(small["predictions"] * UNIT, usual["predictions"])
    np.testing.assert_allclose(small["variance_estimates"] * UNIT**2, usual["variance_estimates"])
    assert grow(UNIT).field("sample.weights") is None


def test_weights_that_sum_to_one_leave_eight_arms_their_splits(rng):
    covariates, arm = rng.normal(size=(1600, 2)), rng.integers(0, 8, 1600)
    y = 3 * (arm == 1) * (covariates[:, 0] > 0) + rng.normal(size=1600)
    weights = np.full(1600, 1 / 1600)
    forest = grovr.multi_arm_causal_forest(
        covariates, y, arm, 0, [1 / 8] * 8, sample_weights=weights, **QUICK
    )
    effect = forest.predict()["predictions", "1 - 0"].groupby(covariates[:, 0] > 0).mean()
    assert effect[True] - effect[False] > 1.5
    assert forest.observation_weights.tolist() == weights.tolist()


def test_variances_that_grf_rounds_to_zero_are_refused():
    with pytest.raises(grovr.InputError, match="Multiply the outcome"):
        causal(Y=Y * 1e-6).predict(estimate_variance=True)


@pytest.mark.parametrize("variables", [None, "b", ["d", "b"]])
def test_local_linear_splits_regress_on_the_columns_named(variables):
    options = {"enable_ll_split": True, "ll_split_lambda": 1e-7, "ll_split_cutoff": 300, **SMALL}
    y = 30 * FULL["b"] + 3 * (np.abs(FULL["c"] - 0.5) > 0.25) + DOSE / 3
    forest = grovr.ll_regression_forest(FULL, y, ll_split_variables=variables, **options)
    assert forest.variable_importance().idxmax() == "c"


def test_local_linear_splits_do_not_regress_on_the_outcome():
    y = 3 * (np.abs(FULL["c"] - 0.5) > 0.25) + DOSE / 3
    forest = grovr.ll_regression_forest(FULL, y, enable_ll_split=True, ll_split_lambda=0, **SMALL)
    assert forest.variable_importance()["c"] > 0.6


def test_the_overlap_error_advises_only_what_the_forest_can_do():
    chances = np.full((len(ARM), 3), 1 / 3)
    chances[0] = np.eye(3)[ARM[0]]
    with pytest.raises(grovr.InputError, match="nobody like them") as refusal:
        fit("multi_arm_causal_forest", w_hat=chances).average_treatment_effect()
    assert "target_sample" not in str(refusal.value)


def test_hc3_is_the_jackknife_at_a_cluster_size_that_r_cannot_hold(rng):
    clusters, effects, w = np.arange(200_000) % 4, *rng.normal(size=(2, 200_000))
    y = w * (1 + effects + clusters) + rng.normal(size=200_000)
    found = calibration(y, effects + 1, Sample.of(200_000, None, clusters), w)
    design = w[:, None] * np.c_[np.full(200_000, effects.mean() + 1), effects - effects.mean()]
    without = [np.linalg.lstsq(design[clusters != c], y[clusters != c])[0] for c in range(4)]
    shifts = pd.DataFrame(without, columns=found.index) - found["estimate"]
    np.testing.assert_allclose(found["std_err"], np.sqrt((shifts**2).sum()))


def test_a_coefficient_that_one_cluster_decides_is_refused():
    clusters = np.arange(len(Y)) % 10
    design = np.c_[np.ones(len(Y)), clusters == 0]
    with pytest.raises(grovr.InputError, match="single row or cluster"):
        robust_fit(design, Y, ["one", "own"], Sample.of(len(Y), None, clusters))
