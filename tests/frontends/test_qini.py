import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import linprog

import grovr
from grovr.data.inputs import Rows
from grovr.data.scores import as_scores
from grovr.ranking.plots import plot_qini


def two_arms(n=60, seed=1):
    rng = np.random.default_rng(seed)
    index = pd.Index([f"p{i}" for i in range(n)])
    reward = pd.DataFrame(rng.normal(0.3, 1, (n, 2)), index, ["call", "visit"])
    cost = pd.DataFrame(rng.uniform(0.2, 2, (n, 2)), index, reward.columns)
    return reward, cost, reward + rng.normal(size=(n, 2))


@pytest.mark.parametrize("seed", range(5))
def test_allocation_solves_the_weighted_linear_programme(seed):
    reward, cost, scores = two_arms(seed=seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, len(reward))
    share = (weights / weights.sum())[:, None]
    limits = np.vstack([(share * cost).to_numpy().ravel(), np.kron(np.eye(len(reward)), [1, 1])])
    best = linprog(-(share * reward).to_numpy().ravel(), limits, [0.3, *np.ones(len(reward))])
    curve = grovr.maq(reward, cost, scores, sample_weights=weights)
    np.testing.assert_allclose(curve.predict(0.3).to_numpy().ravel(), best.x, atol=1e-7)
    gain = (share * scores).to_numpy().ravel() @ best.x
    assert curve.average_gain(0.3).estimate == pytest.approx(gain)


def test_rows_and_arms_are_matched_by_label():
    reward, cost, scores = two_arms()
    shuffled = grovr.maq(reward, cost.iloc[::-1, ::-1], scores.iloc[::-1, ::-1])
    assert shuffled.to_dict() == grovr.maq(reward, cost, scores).to_dict()
    by_name = grovr.maq(reward, {"visit": 3, "call": 1}, scores)
    assert by_name.to_dict() == grovr.maq(reward, [1, 3], scores).to_dict()


def test_assigned_arms_are_the_whole_units_of_the_allocation():
    curve = grovr.maq(*two_arms())
    whole = curve.predict(0.4).loc[lambda shares: shares.isin([0, 1]).all(axis=1)]
    expected = whole.idxmax(axis=1).where(whole.any(axis=1), "control")
    assert curve.assign(0.4)[whole.index].tolist() == expected.tolist()


def test_the_lowest_tie_breaker_is_served_first():
    curve = grovr.maq(np.ones(5), 1, np.arange(5.0), tie_breaker=[3.5, 9, 0.1, 4, 7])
    assert curve.predict(0.4)[0].tolist() == [1, 0, 1, 0, 0]


def test_rows_of_zero_weight_change_nothing():
    reward, cost, scores = two_arms()
    weighted = grovr.maq(reward, cost, scores, R=20, sample_weights=np.arange(60) >= 10)
    dropped = grovr.maq(reward[10:], cost[10:], scores[10:], R=20)
    np.testing.assert_allclose(weighted.to_frame(), dropped.to_frame())
    assert weighted.predict(0.2).index.equals(reward.index[10:])


def test_no_replicates_gives_no_standard_error_rather_than_zero():
    curve = grovr.maq(*two_arms())
    assert math.isnan(curve.average_gain(0.2).std_err)
    assert set(curve.to_dict()["std_err"]) == {None}


def test_clustered_intervals_cover_the_true_gain():
    rng, covered = np.random.default_rng(3), 0
    clusters = np.repeat(np.arange(100), 5)
    for _ in range(200):
        effect = rng.random(500)
        scores = effect + 2 * rng.normal(size=100)[clusters]
        curve = grovr.maq(effect, 1, scores, R=100, clusters=clusters, num_threads=1)
        low, high = curve.average_gain(0.5).conf_int()
        covered += low < 0.375 < high
    assert 180 <= covered <= 199


def test_integrated_difference_is_the_mean_gap_under_equal_costs():
    effect = np.random.default_rng(1).random(2000)
    targeted = grovr.maq(effect, 1, effect)
    baseline = grovr.maq(effect, 1, effect, target_with_covariates=False)
    # The gap at spend s is s(1 − s)/2, whose mean up to a half is 1/12.
    assert targeted.integrated_difference(baseline, 0.5).estimate == pytest.approx(1 / 12, abs=3e-3)
    assert targeted.difference_gain(baseline, 0.5).estimate == pytest.approx(1 / 8, abs=5e-3)


def test_curves_whose_replicates_drew_other_rows_are_not_paired():
    reward, cost, scores = two_arms()
    curve = grovr.maq(reward, cost, scores, R=20)
    for other in (
        grovr.maq(reward[::-1], cost, scores, R=20),
        grovr.maq(reward, cost, scores, R=20, clusters=np.arange(60) // 2),
        grovr.maq(reward, cost, scores, R=20, seed=1),
    ):
        with pytest.raises(grovr.InputError, match="same rows"):
            curve.difference_gain(other, 0.1)


def test_stored_curve_is_thin_true_and_enough_to_draw():
    curve = grovr.maq(*two_arms(n=3000), R=20)
    stored = json.loads(json.dumps(curve.to_dict(), allow_nan=False))
    assert len(stored["spend"]) == 101
    middle = curve.average_gain(stored["spend"][50])
    assert stored["gain"][50] == pytest.approx(middle.estimate)
    assert stored["std_err"][50] == pytest.approx(middle.std_err)
    drawn = plot_qini(stored, Figure().subplots()).lines[0].get_ydata()
    assert list(drawn[:101]) == stored["gain"]


def test_a_curve_with_no_one_to_treat_is_flat():
    curve = grovr.maq(-np.ones(20), 1, np.ones(20), R=10)
    assert curve.average_gain(0.5).estimate == 0
    assert not np.any(curve.plot(Figure().subplots()).lines[0].get_ydata())


def test_a_curve_pickles():
    curve = grovr.maq(*two_arms(), R=10)
    assert pickle.loads(pickle.dumps(curve)).average_gain(0.2) == curve.average_gain(0.2)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"cost": [1, 0]}, "above 0"),
        ({"cost": [1, 2, 3]}, "cost has 3"),
        ({"cost": {"call": 1, "letter": 2}}, "Label them alike"),
        ({"DR_scores": np.ones((60, 3))}, "contrasts with control"),
        ({"DR_scores": np.full((60, 2), np.inf)}, "finite"),
        ({"clusters": np.arange(60) % 3}, "3 clusters"),
        ({"R": 1}, "no standard error"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, cause):
    given = dict(zip(["reward", "cost", "DR_scores"], two_arms(), strict=True))
    with pytest.raises(grovr.InputError, match=cause):
        grovr.maq(**given | change)


def test_a_spend_past_the_budget_is_refused():
    with pytest.raises(grovr.InputError, match="larger budget"):
        grovr.maq(*two_arms(), budget=0.1).average_gain(0.3)


def test_a_bootstrap_too_large_for_memory_is_refused_at_once():
    many = np.ones(2_000_000)
    with pytest.raises(grovr.LimitError, match="Lower R"):
        grovr.maq(many, 1, many, R=100_000)
    with pytest.raises(grovr.LimitError, match="Lower R"):
        grovr.rank_average_treatment_effect_fit(many, many, R=100_000)


def test_a_gain_is_never_given_as_certain_nor_compared_across_scales():
    a, b, scores = np.random.default_rng(1).normal(size=(3, 500))
    one, other = (grovr.maq(reward, 1, scores, R=20) for reward in (a, b))
    first = one.difference_gain(other, one.spend[0])
    assert first.estimate == pytest.approx((scores[a.argmax()] - scores[b.argmax()]) / 500)
    assert math.isnan(first.std_err)
    assert one.difference_gain(one, 0.2).std_err == 0
    scaled = one.scale(100).difference_gain(other.scale(100), 20)
    assert scaled.std_err == pytest.approx(100 * one.difference_gain(other, 0.2).std_err)
    with pytest.raises(grovr.InputError, match="scaled by 100"):
        one.scale(100).difference_gain(other, 0.2)


@pytest.mark.parametrize("names", [["call", "visit"], ["call - none", "visit - none"]])
def test_scores_under_each_arm_are_matched_in_any_case_and_order(names):
    reward, _, effects = two_arms()
    expected = grovr.maq(reward, [1, 3], effects).gain
    table = effects.assign(none=0.0).add(np.arange(60), axis=0).rename(columns=str.upper)
    table, cost = table[["VISIT", "NONE", "CALL"]], {"Visit": 3, "Call": 1}
    reward = reward.set_axis(names, axis=1)
    for given in (table, as_scores(Rows.of(table), table, control="none")):
        np.testing.assert_allclose(grovr.maq(reward, cost, given, control="none").gain, expected)


def test_contrasts_with_another_control_are_refused():
    reward, _, effects = two_arms()
    with pytest.raises(grovr.InputError, match="Label them alike"):
        grovr.maq(reward.add_suffix(" - none"), 1, effects.add_suffix(" - letter"))
    with pytest.raises(grovr.InputError, match="control="):
        grovr.maq(reward, 1, effects.assign(letter=0))


def test_tied_priorities_are_served_at_random_whatever_the_order_of_the_rows():
    rng = np.random.default_rng(1)
    tier, scores = rng.integers(1, 3, 2000), np.sort(rng.choice([-2.0, 0, 2], 2000))
    forwards, backwards = (grovr.maq(tier[::step], 1, scores[::step], R=50) for step in (1, -1))
    np.testing.assert_allclose(forwards.gain, backwards.gain, atol=1e-12)
    gain = forwards.average_gain(0.1)
    assert abs(gain.estimate) < 3 * gain.std_err < 0.04  # In the rows' order it would be −0.2.
