import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from scipy.stats import CensoredData, ecdf

import grovr
from effects.cohorts import cohort_of, figures_of, fit_of, near
from grovr.effects.censored import Censored
from grovr.effects.change import Change
from grovr.effects.measured import Measured
from grovr.effects.own import OwnEffects, OwnScores
from grovr.effects.subgroups import effect_within, subgroups
from grovr.effects.takeup import TakeUp


def trial(n=1000, arms=2):
    rng = np.random.default_rng(0)
    return rng, rng.normal(size=(n, 3)), rng.integers(0, arms, n)


def test_each_of_several_confounded_arms_gets_its_own_effect():
    rng, X, _ = trial(2000)
    chances = softmax(np.outer(X[:, 0], [0, 0.5, -0.5, 0]), axis=1)
    W = (rng.random((2000, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    Y = 2 * X[:, 0] + (W == 1) + (W == 2) * 2 * X[:, 1] - (W == 3) + rng.normal(size=2000)
    Y[::9] = np.nan
    found = figures_of(cohort_of(X, W), Y)
    assert all(map(near, found["contrasts"].values(), [1, 0, -1]))
    assert found["ate"] is None and found["by_arm"]["C"]["calibration"]["varies"]
    assert next(iter(found["by_arm"]["C"]["importance"])) == "X2"


@pytest.mark.parametrize("chances", [None, [1 / 3] * 3])
def test_plain_grf_with_several_arms_is_grfs_multi_arm_forest(chances):
    rng, X, W = trial(400, 3)
    Y = W * X[:, 0] + rng.normal(size=400)
    found = figures_of(cohort_of(X, W, chances), Y, nuisance="grf")["contrasts"]
    forest = grovr.multi_arm_causal_forest(X, Y, W, w_hat=chances, num_trees=100, seed=1)
    expected = forest.average_treatment_effect()
    for key in ("estimate", "std_err"):
        assert [each[key] for each in found.values()] == pytest.approx(
            list(expected[key]), abs=1e-12
        )


def test_without_censoring_the_outcome_is_the_time_itself():
    rng, X, W = trial(500)
    life, cohort = rng.exponential(1 + W + (X[:, 0] > 0)), cohort_of(X, W, 0.5)
    mean = fit_of(cohort, Censored(life, np.ones(500), 2))
    assert mean.values == pytest.approx(np.minimum(life, 2), abs=1e-9)
    assert mean.sd == pytest.approx(np.minimum(life, 2).std())
    chance = fit_of(cohort, Censored(life, np.ones(500), 2, "survival_chance"))
    assert chance.values == pytest.approx(1.0 * (life > 2), abs=1e-9)


def test_curves_follow_kaplan_meier_in_each_of_three_arms_when_censoring_is_random():
    rng, X, W = trial(1500, 3)
    life, leaves = np.ceil(rng.exponential(10 + 5 * W)), np.ceil(rng.exponential(25, 1500))
    times, events = np.minimum(life, leaves), life <= leaves
    design = Censored(times, 1.0 * events, 20, "survival_chance")
    found = figures_of(cohort_of(X, W, [1 / 3] * 3), design)
    for arm, (name, curve) in enumerate(found["curves"]["arms"].items()):
        data = CensoredData.right_censored(times[arm == W], ~events[arm == W])
        expected = ecdf(data).sf.evaluate(found["curves"]["times"])
        assert curve["survival"] == pytest.approx(expected, abs=0.015)
        assert found["arm_means"][name]["estimate"] == pytest.approx(expected[-1], abs=0.015)
    assert found["kind"] == "survival_chance" and found["by_arm"]["C"]["risk_ratio"]["estimate"] > 1


def test_censoring_of_the_frail_in_one_arm_makes_no_effect():
    rng, X, W = trial(3000)
    frail = X[:, 0] > 0
    life = rng.exponential(np.where(frail, 1.5, 30))
    leaves = rng.exponential(np.where(frail & (W == 1), 1.5, 50))
    times, events = np.minimum(life, leaves), 1.0 * (life <= leaves)
    design = Censored(times, events, 2, "survival_chance")
    assert near(figures_of(cohort_of(X, W, 0.5), design)["ate"], 0)
    assert figures_of(cohort_of(X[:, 1:], W, 0.5), design)["ate"]["ci_low"] > 0


def test_plain_grf_with_censored_times_is_grfs_survival_forest():
    rng, X, W = trial(300)
    times, events = rng.exponential(5 + W).round(1), rng.random(300) < 0.8
    found = figures_of(cohort_of(X, W, 0.5), Censored(times, 1.0 * events, 4), nuisance="grf")
    forest = grovr.causal_survival_forest(
        X, times, W, events, 0.5, horizon=4, num_trees=100, seed=1
    )
    expected = forest.average_treatment_effect().estimate
    assert found["ate"]["estimate"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("target", ["restricted_mean", "survival_chance"])
def test_a_horizon_past_follow_up_is_refused_and_one_at_its_end_is_not(target):
    rng, X, W = trial(400)
    life, cohort = rng.exponential(5 + 5 * W), cohort_of(X, W, 0.5)
    times, events = np.minimum(life, 5), 1.0 * (life < 5)
    with pytest.raises(grovr.InputError, match="within follow-up"):
        fit_of(cohort, Censored(times, events, 5.1, target))
    truth = 0.774 if target == "restricted_mean" else 0.239
    assert near(figures_of(cohort, Censored(times, events, 5, target))["ate"], truth)
    with pytest.raises(grovr.InputError, match="1 for an event"):
        fit_of(cohort, Censored(times, events + 1, 4, target))


def test_compliers_get_the_wald_ratio_and_each_row_its_take_up():
    rng, X, W = trial(2000)
    keen = np.where(X[:, 0] > 0, 0.8, 0.3)
    received = W * (rng.random(2000) < keen) * 1.0
    Y = 2 * received + rng.normal(size=2000)
    cohort, design = cohort_of(X, W, 0.5), TakeUp(Measured(Y), received)
    found, fit = figures_of(cohort, design), fit_of(cohort, design)
    wald = np.cov(Y, W)[0, 1] / np.cov(received, W)[0, 1]
    assert found["compliers"]["estimate"] == pytest.approx(wald, abs=0.05)
    assert near(found["complied"], 0.55) and not found["compliers"]["weak"]
    assert not fit.take_up[:, 0].any() and np.abs(fit.take_up[:, 1] - keen).mean() < 0.08
    offer, taken = (np.diff(each.scores.values)[:, 0] for each in (fit, fit.received))
    for limit in ("ci_low", "ci_high"):
        rest = offer - found["compliers"][limit] * taken
        assert abs(rest.mean()) / rest.std(ddof=1) * 2000**0.5 == pytest.approx(1.9612, abs=1e-3)


def test_take_up_that_may_be_nil_gives_no_limits_and_a_reversed_code_is_refused():
    rng, X, W = trial(400)
    cohort, offer = cohort_of(X, W, 0.5), Measured(rng.normal(size=400))
    found = figures_of(cohort, TakeUp(offer, 1.0 * (rng.random(400) < 0.3)))["compliers"]
    assert (found["weak"], found["ci_low"], found["ci_high"]) == (True, None, None)
    with pytest.raises(grovr.InputError, match="Fewer people received"):
        fit_of(cohort, TakeUp(offer, 1.0 - W))
    with pytest.raises(grovr.InputError, match="throughout the control"):
        fit_of(cohort_of(X, np.arange(400) % 3), TakeUp(offer, 1.0 * W))


def test_the_change_removes_what_confounds_the_level():
    rng, X, W = trial()
    before = 3 * W + rng.normal(size=1000)
    after = before + 0.5 * W + rng.normal(size=1000)
    before[:5] = np.nan
    found = figures_of(cohort_of(X, W), Change(after, before))
    assert near(found["ate"], 0.5) and found["n"] == 995
    assert near(found["before_after"]["treated"]["before"], 3)
    with pytest.raises(grovr.InputError, match="same in every row"):
        fit_of(cohort_of(X, W), Change(after, after))


def test_own_scores_give_their_mean_and_predictions_in_their_place_are_refused():
    rng, X, W = trial()
    Y, cohort = W * X[:, 0] + rng.normal(size=1000), cohort_of(X, W, 0.5)
    scores = np.where(np.arange(1000) < 20, np.nan, (4 * W - 2) * Y)
    found = figures_of(cohort, OwnScores(scores))
    assert found["ate"]["estimate"] == pytest.approx(np.nanmean(scores))
    assert found["sd"] == pytest.approx(Y.std(), rel=0.05)
    assert found["arm_means"] is None and found["calibration"]["varies"]
    with pytest.raises(grovr.InputError, match="look like predicted effects"):
        fit_of(cohort, OwnScores(X[:, 0]))


def test_own_predictions_are_tested_in_words_and_leave_the_effect_alone():
    rng, X, W = trial()
    measured, cohort = Measured(W * X[:, 0] + rng.normal(size=1000)), cohort_of(X, W, 0.5)
    tripled, useless = (figures_of(cohort, OwnEffects(measured, x)) for x in (3 * X[:, 0], X[:, 1]))
    assert tripled["ate"] == useless["ate"] == figures_of(cohort, measured)["ate"]
    assert near(tripled["calibration"]["differential"], 1 / 3)
    assert "overstate" in tripled["calibration"]["reading"]
    assert "does not show that the effect is the same" in useless["calibration"]["reading"]


def test_subgroups_differ_only_where_they_do_and_small_ones_are_pooled():
    rng, X, W = trial(1500)
    faith = np.repeat(["a", "b", "c", "SECRET"], [700, 600, 197, 3])
    labelled = pd.DataFrame({"old": X[:, 0] > 0, "faith": faith}).astype("category")
    fit = fit_of(cohort_of(X, W, 0.5), W * (X[:, 0] > 0) + rng.normal(size=1500))
    old, faiths = subgroups(fit, labelled).values()
    assert near(old["groups"]["True"], 1) and near(old["groups"]["False"], 0)
    difference = effect_within(fit, X[:, 0] > 0) - effect_within(fit, X[:, 0] <= 0)
    assert old["differences"]["True"]["estimate"] == pytest.approx(difference.estimate)
    assert old["p_adjusted"] == pytest.approx(2 * difference.p_value, abs=0)
    assert {k: group["n"] for k, group in faiths["groups"].items()} == {
        "a (and a few others)": 703,
        "b": 600,
        "c": 197,
    }
    assert faiths["p_value"] > 0.05


def test_the_subgroup_test_allows_for_the_number_of_groups():
    rng, X, W = trial()
    fit = fit_of(cohort_of(X, W, 0.5), W + rng.normal(size=1000))
    labelled = pd.DataFrame(rng.integers(0, 8, (1000, 150))).astype("category")
    assert (
        0 < np.mean([each["p_value"] < 0.05 for each in subgroups(fit, labelled).values()]) < 0.09
    )
