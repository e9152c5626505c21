import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import ttest_rel

import grovr
from effects.cohorts import cohort_of, figures_of, fit_of, near, quick
from grovr.core.files import plain
from grovr.effects.balance import describe
from grovr.effects.followup import BLANK, NO_COMPARISON, UNKNOWN, UNSEEN


def drop_out(n=4000):
    """The lonely gain 1.2 and mostly leave; the others gain 0.2."""
    rng = np.random.default_rng(0)
    X, W = pd.DataFrame({"lonely": rng.normal(size=n)}), rng.integers(0, 2, n)
    Y = (W * (0.2 + (X.lonely > 0)) + rng.normal(0, 0.5, n)).to_numpy()
    return X, W, np.where(rng.random(n) < np.where(X.lonely > 0, 0.7, 0.05), np.nan, Y)


@pytest.mark.parametrize("nuisance", ["blend", "grf"])
def test_the_effect_is_for_everyone_enrolled_unless_complete_cases_are_asked_for(nuisance):
    X, W, Y = drop_out()
    everyone = figures_of(cohort_of(X, W, 0.5), Y, nuisance=nuisance)
    completers = figures_of(cohort_of(X, W, 0.5), Y, nuisance=nuisance, complete_cases=True)
    assert near(everyone["ate"], 0.7) and everyone["covers"]["n"] == 4000
    assert near(completers["ate"], 0.2 + 0.3 / 1.25) and not near(completers["ate"], 0.7)
    assert completers["covers"]["left_out"] == {UNKNOWN: np.isnan(Y).sum()}
    assert everyone["lost"][0]["difference"] > 0.5


def test_loss_may_follow_a_declared_chance_that_is_not_a_covariate():
    """One site treats fewer, gains 1 and loses half. The completers' effect is 0.34."""
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(4000, 1)), rng.random(4000) < 0.5
    chance = np.where(site, 0.2, 0.8)
    W = rng.random(4000) < chance
    Y = site * (3 + W) + rng.normal(0, 0.5, 4000)
    Y[rng.random(4000) < np.where(site, 0.5, 0.05)] = np.nan
    ate = figures_of(cohort_of(X, W, propensities=np.column_stack([1 - chance, chance])), Y)["ate"]
    assert near(ate, 0.5) and ate["std_err"] < 0.04


def test_opposite_losses_in_the_arms_make_no_effect():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(2000, 2)), rng.integers(0, 2, 2000)
    Y = 2 * X[:, 0] + rng.normal(size=2000)
    Y[rng.random(2000) < expit(X[:, 0] * (2 * W - 1) - 1)] = np.nan
    assert np.nanmean(Y[W == 0]) - np.nanmean(Y[W == 1]) > 0.7
    for complete_cases in (False, True):
        assert near(figures_of(cohort_of(X, W, 0.5), Y, complete_cases=complete_cases)["ate"], 0)


def test_rows_for_whom_nobody_can_stand_in_are_left_out_and_counted():
    rng = np.random.default_rng(0)
    X, W = rng.normal(size=(1500, 2)), rng.integers(0, 2, 1500)
    X[:, 1], Y = np.arange(1500) >= 1300, 5 + W + rng.normal(size=1500)
    blank = (rng.random(1500) < 0.1 + 0.3 * W) & (X[:, 1] == 0)
    X[blank, 0], Y[blank | (X[:, 1] == 1)] = np.nan, np.nan
    fit = fit_of(cohort_of(X, W, 0.5), Y)
    assert fit.left_out == {BLANK: blank.sum(), UNSEEN: 200}
    assert (fit.covered == ~np.isnan(Y)).all() and np.isfinite(fit.scores.values).all()
    assert fit.propensities[fit.covered, 1].mean() == pytest.approx(W[fit.covered].mean(), abs=0.04)
    assert fit.scores.effect(1).value == pytest.approx(1, abs=0.2)


def test_a_worse_fate_for_the_lost_moves_the_effect_by_their_share():
    X, W, Y = drop_out(1000)
    found = figures_of(cohort_of(X, W, 0.5), Y)
    lost, ate, sd = np.isnan(Y[W == 1]).mean(), found["ate"], found["sd"]
    worst = found["if_lost"]["scenarios"][0]
    assert (worst["fared"], worst["shift_sd"]) == ("worse", -0.5)
    assert worst["arm"]["ci_low"] == pytest.approx(ate["ci_low"] - 0.5 * sd * lost)
    assert found["if_lost"]["tipping_sd"]["arm"] == pytest.approx(-ate["ci_low"] / sd / lost)


def sites():
    rng = np.random.default_rng(0)
    site, share = np.arange(1800) // 60, np.linspace(0.25, 0.75, 30)
    W = np.concatenate([rng.permutation(60) < 60 * each for each in share])
    return rng.normal(size=(1800, 2)), W, 6 * share[site] + rng.normal(size=1800), site


def test_strata_with_their_own_shares_are_compared_within():
    X, W, Y, site = sites()
    W[site == 0] = False
    found = figures_of(cohort_of(X, W, strata=site), Y)
    assert near(found["ate"], 0) and found["ate"]["std_err"] < 0.055
    assert found["covers"]["left_out"] == {NO_COMPARISON: 60}
    with pytest.raises(grovr.InputError, match="use cluster="):
        fit_of(cohort_of(X, site % 2, strata=site), Y)


def test_pairs_get_the_paired_t_interval():
    rng = np.random.default_rng(0)
    pair = np.arange(200) // 2
    W, X = (np.arange(200) + rng.integers(0, 2, 100)[pair]) % 2, rng.normal(size=(200, 1))
    Y = 3 * rng.normal(size=100)[pair] + 0.5 * W + rng.normal(size=200)
    ate = figures_of(cohort_of(X, W, strata=pair), Y)["ate"]
    expected = ttest_rel(Y[W == 1], Y[W == 0]).confidence_interval()
    assert (ate["ci_low"], ate["ci_high"]) == pytest.approx(expected, abs=0.06)


def test_a_declared_propensity_is_refused_with_what_refutes_it():
    X, W, Y, site = sites()
    named = pd.DataFrame({"age": X[:, 0], "site": pd.Categorical(site)})
    for cohort, cause in [
        (cohort_of(X, W, 0.3), "averages 0.300, but its share is 0.5"),
        (cohort_of(named, W, 0.5), "covariate 'site'"),
        (cohort_of(X, W, 0.5, strata=site), "the strata"),
    ]:
        with pytest.raises(grovr.InputError, match=cause):
            fit_of(cohort, Y)


def test_true_trials_are_not_refused_even_with_rare_levels_or_few_clusters():
    for seed in range(60):
        rng = np.random.default_rng(seed)
        cluster = np.repeat(np.arange(20), rng.integers(2, 60, 20))
        X = np.column_stack([rng.random((len(cluster), 8)) < 0.02, rng.normal(size=20)[cluster]])
        by_row, whole = rng.random(len(cluster)) < 0.1, (rng.permutation(20) < 10)[cluster]
        for cohort in (cohort_of(X, by_row, 0.1), cohort_of(X, whole, 0.5, clusters=cluster)):
            assert describe(cohort, quick())["balance"]


def test_a_cluster_trial_that_happened_to_treat_small_clusters_is_not_refused():
    cluster = np.repeat(np.arange(30), [6] * 6 + [35] * 24)
    X = np.random.default_rng(0).normal(size=(len(cluster), 1))
    assert describe(cohort_of(X, cluster < 6, 0.2, clusters=cluster), quick())["balance"]
    with pytest.raises(grovr.InputError, match=r"averages 0\.800"):
        describe(cohort_of(X, cluster < 6, 0.8, clusters=cluster), quick())


def test_weighting_removes_the_standardised_difference_of_a_confounder():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.normal(50, 10, 2000)})
    W = (rng.random(2000) < expit((X.age - 50) / 15)).to_numpy()
    found, by_arm = describe(cohort_of(X, W), quick()), X.age.groupby(W)
    (balance,), (baseline,) = found["balance"], found["baseline"]
    assert balance["before"] == pytest.approx(
        np.diff(by_arm.mean())[0] / by_arm.var().mean() ** 0.5
    )
    assert abs(balance["after"]) < 0.07 < 0.5 < balance["before"]
    assert baseline["arms"]["treated"] == pytest.approx(
        {"mean": X.age[W].mean(), "sd": X.age[W].std()}
    )


def test_no_level_or_cell_of_under_ten_people_is_shown_or_found_by_subtraction():
    rng = np.random.default_rng(0)
    faith = np.repeat(["common", "second", "third", "SECRET"], [300, 160, 36, 4])
    X = pd.DataFrame({"faith": faith, "HIDDEN": np.arange(500) < 6, "age": rng.normal(size=500)})
    X.loc[:2, "age"] = np.nan
    W, Y = np.arange(500) % 2, np.where(np.arange(500) % 3, rng.normal(size=500), np.nan)
    cohort = cohort_of(X, W, 0.5)
    found = plain(describe(cohort, quick())) | {"lost": figures_of(cohort, Y)["lost"]}
    assert "SECRET" not in json.dumps(found) and "HIDDEN" not in json.dumps(found)
    shown = {row["level"]: row["arms"]["control"]["mean"] for row in found["baseline"]}
    assert list(shown) == ["common (and a few others)", "second", "third", None]
    assert shown["common (and a few others)"] == pytest.approx(304 / 500)
