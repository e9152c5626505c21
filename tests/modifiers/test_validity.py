"""Quick versions of benchmarks/nexis_validity.py."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import grovr
from modifiers.oracles import simulations

pytestmark = pytest.mark.filterwarnings("ignore:The search stopped at")

SCENARIOS = simulations.LEVEL | {f"Stress: {k}": v for k, v in simulations.STRESS.items()}


def too_many(false, runs):
    return stats.binom.sf(false - 1, runs, 0.05) < 0.001


def false_selections(name, runs, **options):
    trials = simulations.trials(SCENARIOS[name], f"quick {name}", runs)
    return sum(simulations.selects(trial, **options) for trial in trials)


# Designs on which the default test comes nearest to its level, so that a rise shows soonest.
TIGHT = [
    "Stress: Gaussian",
    "Stress: All atoms inside a region with 1.5 times the SD",
    "Stress: 20 atoms inside a region with twice the SD",
    "Stress: Atoms that raise a binary outcome in both arms",
    "Stress: Matched pairs as strata",
]


def test_robust_keeps_its_level_over_all_designs_together():
    false = {name: false_selections(name, 8) for name in SCENARIOS}
    assert not too_many(sum(false.values()), 8 * len(false))
    assert max(false.values()) <= 3, false


@pytest.mark.parametrize(("alpha", "keeps"), [(0.3, True), (0.6, False)])
def test_the_pooled_level_holds_and_the_check_catches_a_doubled_one(alpha, keeps):
    """At a wide level errors are common enough to count: 1 − exp(−0.3) of trials may have one."""
    false = sum(false_selections(name, 40, alpha=alpha) for name in TIGHT)
    assert (false / (40 * len(TIGHT)) <= 1 - np.exp(-0.3)) == keeps


@pytest.mark.parametrize("name", ["Log-normal outcome", "20% treated, with twice the SD"])
def test_the_same_check_catches_the_linear_test(name):
    assert too_many(false_selections(name, 50, test="linear"), 50)


def test_gcm_keeps_its_level_on_gaussian_data():
    assert not too_many(false_selections("Stress: Gaussian", 25, test="gcm"), 25)


def test_gcm_keeps_its_level_with_skewed_scores_and_rare_atoms():
    rng = np.random.default_rng(0)
    found = [
        grovr.nexis(rng.random((1000, 100)) < 0.03, scores=rng.random(1000) < 0.1, test="gcm")
        for _ in range(25)
    ]
    assert not too_many(sum(bool(result.modifiers) for result in found), 25)


def test_slopes_that_differ_by_stratum_do_not_pass_for_modification():
    rng = np.random.default_rng(0)
    stratum, z = np.arange(4000) % 2, rng.normal(size=4000)
    W = rng.random(4000) < np.where(stratum, 0.8, 0.2)
    Y = stratum * z + W + rng.normal(size=4000)
    assert grovr.nexis(z, Y, W, strata=stratum, test="linear").certified == [0]
    assert grovr.nexis(z, Y, W, strata=stratum).certified == []


def test_confounded_data_are_refused_and_forest_scores_repair_them():
    naive = repaired = 0
    for run, (trial, X) in enumerate(simulations.trials(simulations.confounded, "quick", 8)):
        assert simulations.is_refused(trial)
        naive += simulations.selects(trial, assume_randomised=True, test="linear")
        forest = grovr.causal_forest(X, trial["Y"], trial["W"], num_trees=50, seed=1000 * run)
        repaired += simulations.selects({"Z": trial["Z"]}, scores=forest.double_robust_scores())
    assert too_many(naive, 8)
    assert not too_many(repaired, 8)


def test_treatment_by_cluster_or_within_strata_is_not_taken_for_confounding():
    rng = np.random.default_rng(0)
    site = np.arange(6000) // 150
    Z, Y = rng.normal(size=(40, 20))[site], rng.normal(size=6000)
    by_site = (rng.random(40) < 0.5)[site]
    within = rng.random(6000) < stats.norm.cdf(Z[:, 0]) * 0.8 + 0.1
    for W, design in [(by_site, "clusters"), (within, "strata")]:
        with pytest.raises(grovr.InputError, match="does not look randomised"):
            grovr.nexis(Z, Y, W)
        assert grovr.nexis(Z, Y, W, **{design: site}).certified == []


def test_recall_at_500_rows_is_close_to_the_linear_test():
    make = partial(simulations.two_modifiers, n=500, strength=3)
    recall = [
        [simulations.agreement(grovr.nexis(**trial, test=test).certified)[1] for test in tests]
        for tests in [("robust", "linear")]
        for trial in simulations.trials(make, "quick recall", 100)
    ]
    robust, linear = np.mean(recall, axis=0)
    assert robust > max(linear - 0.1, 0.8)


def test_proxies_are_left_out_where_marginal_screening_takes_them_in():
    make = partial(simulations.two_modifiers, n=10_000, strength=5, proxies=40)
    found = []
    for trial in simulations.trials(make, "quick proxies", 10):
        result = grovr.nexis(**trial)
        found.append(simulations.agreement(result.certified)[2])
    assert np.mean(found) >= 0.95
    assert simulations.agreement(result.screening.bonferroni)[0] < 0.1
    assert len(grovr.nexis(**trial, test="linear", max_selected=4).modifiers) > 2


@pytest.mark.parametrize("name", list(simulations.TAILS)[1:5:2])
def test_heavy_tailed_candidates_keep_the_level_only_because_they_are_clipped(name, monkeypatch):
    trials = list(simulations.trials(simulations.TAILS[name], "quick tails", 120))
    assert not too_many(sum(map(simulations.selects, trials)), 120)
    monkeypatch.setattr("grovr.modifiers.pool.clip_tails", lambda matrix: None)
    assert too_many(sum(map(simulations.selects, trials)), 120)


@pytest.mark.parametrize("shape", ["in log z", "in the top tenth"])
def test_no_proxy_is_certified_for_a_curve(shape):
    make = partial(simulations.one_curve, shape=simulations.SHAPES[shape], strength=2)
    found = [grovr.nexis(**trial).certified for trial in simulations.trials(make, "quick", 20)]
    assert all(0 in certified for certified in found)
    assert not too_many(sum(len(certified) > 1 for certified in found), 20)


@pytest.mark.parametrize("related", [False, True])
def test_one_concept_is_one_finding_and_one_a_third_as_strong_is_kept(related):
    trial = simulations.unequal_modifiers(np.random.default_rng(0), related, n=30_000)
    result = grovr.nexis(**trial)
    assert result.certified == [0, 1]
    assert set(result.modifiers[0].echoes) & set(range(2, 14))
    assert "Echoes of 0" in result.summary()
    assert len(grovr.nexis(**trial, leakage=0, max_selected=3).certified) == 3


def test_a_candidate_that_only_cleans_up_anothers_noise_is_not_certified():
    rng = np.random.default_rng(0)
    concept, noise, other = rng.normal(size=(3, 3000))
    scores = 2 * concept + other + rng.normal(size=3000)
    result = grovr.nexis(np.c_[concept + noise, noise, other], scores=scores)
    assert (sorted(result.certified), result.candidates) == ([0, 2], [1])
