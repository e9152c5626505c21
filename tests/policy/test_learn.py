import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import grovr
from grovr.core.estimate import Sample
from grovr.policy.stability import agreement

QUICK = {"refits": 20, "engine": "native"}


def scores(effect, n=2000, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)).round(2), columns=["a", "b", "c"])
    control = rng.normal(size=n)
    treated = control + effect(X) + rng.normal(0, noise, n)
    return X, pd.DataFrame({"control": control, "treated": treated})


def one_question(X):
    return np.where(X.a > 0, 1.0, -1.0)


def two_questions(X):
    return np.where((X.a > 0) & (X.b > 0), 1.5, -1.0)


@pytest.mark.parametrize(
    ("effect", "depth", "variables"), [(one_question, 1, {"a"}), (two_questions, 2, {"a", "b"})]
)
def test_a_planted_rule_is_found_at_its_depth(effect, depth, variables):
    X, Gamma = scores(effect)
    policy = grovr.learn_policy(X, Gamma, **QUICK)
    assert (policy.verdict, policy.depth) == ("target", depth)
    assert variables <= set(policy.tree.variables)
    assert np.mean((policy.tree.predict(X) == "treated") == (effect(X) > 0)) > 0.95


@pytest.mark.parametrize(
    ("effect", "max_share", "verdict"),
    [
        (0.5, None, "treat_all"),
        (-0.5, None, "treat_none"),
        (0.0, None, "inconclusive"),
        (0.5, 0.3, "inconclusive"),
    ],
)
def test_a_constant_effect_is_never_a_reason_to_target(effect, max_share, verdict):
    policy = grovr.learn_policy(*scores(lambda X: effect), max_share=max_share, depth=1, **QUICK)
    assert policy.verdict == verdict


def test_heldout_gain_is_zero_on_average_without_heterogeneity():
    gains = [
        grovr.learn_policy(*scores(lambda X: 0.1, 300, seed), depth=2, refits=10, engine="native")
        .gain["random"]
        .estimate
        for seed in range(80)
    ]
    assert abs(np.mean(gains)) < 3 * np.std(gains) / np.sqrt(len(gains))


def test_heldout_rewards_play_no_part_in_the_rule_or_its_depth():
    X, Gamma = scores(two_questions, 600)
    first = grovr.learn_policy(X, Gamma, **QUICK)
    Gamma.iloc[first.test_rows] *= -50
    second = grovr.learn_policy(X, Gamma, **QUICK)
    assert (second.tree, second.depths.cv_gains) == (first.tree, first.depths.cv_gains)
    assert second.depths.threshold == first.depths.threshold
    assert second.verdict != "target"


def test_gains_are_weighted_means_on_whole_heldout_clusters():
    X, Gamma = scores(one_question, 900)
    rng = np.random.default_rng(1)
    sites, weights = rng.choice([f"s{i}" for i in range(60)], 900), rng.uniform(0.2, 3, 900)
    policy = grovr.learn_policy(X, Gamma, clusters=sites, sample_weights=weights, **QUICK)
    test = policy.test_rows
    assert not set(sites[test]) & set(np.delete(sites, test))
    assert len(set(sites[test])) == 30
    treats = (policy.tree.predict(X) == "treated").to_numpy()[test]
    control, treated = Gamma.to_numpy()[test].T

    def value(chance):
        return np.average(chance * treated + (1 - chance) * control, weights=weights[test])

    share = np.average(treats, weights=weights[test])
    assert policy.value.estimate == pytest.approx(value(treats))
    for baseline, chance in {"treat_none": 0, "treat_all": 1, "random": share}.items():
        assert policy.gain[baseline].estimate == pytest.approx(value(treats) - value(chance))
    leaves = policy.leaves
    total = np.average(treated - control, weights=weights[test])
    assert (leaves["share"] * leaves["effect.estimate"]).sum() == pytest.approx(total)


def test_both_engines_report_the_same_rule():
    X, Gamma = scores(two_questions, 400)
    X.loc[::7, "a"] = np.nan
    weights = np.arange(400) % 4
    in_r, native = (
        grovr.learn_policy(X, Gamma, sample_weights=weights, depth=2, refits=10, engine=engine).tree
        for engine in ("r", "native")
    )
    assert (in_r.engine, native.engine) == ("r", "native")
    counted = X[weights > 0]
    assert in_r.predict(counted).equals(native.predict(counted))
    assert in_r.reward == pytest.approx(native.reward, abs=1e-12)


def test_shuffled_scores_are_aligned_on_the_index():
    X, Gamma = scores(one_question, 400)
    shuffled = grovr.learn_policy(X, Gamma.sample(frac=1, random_state=0), **QUICK)
    assert shuffled.to_dict() == grovr.learn_policy(X, Gamma, **QUICK).to_dict()


def test_caps_hold_on_the_training_rows_of_every_frontier_point():
    X, Gamma = scores(one_question, 1000)
    group = pd.Series(X.a + np.random.default_rng(2).normal(size=1000) > 0, name="group")
    policy = grovr.learn_policy(X, Gamma, depth=2, **QUICK)
    train = np.delete(np.arange(1000), policy.test_rows)
    budget, gap = policy.budget_frontier(), policy.gap_frontier(group)
    for tree, point in zip(budget.trees[:-1], budget.points, strict=False):
        assert (tree.predict(X.iloc[train]) == "treated").mean() <= point["cap"]
    assert np.all(np.diff([tree.reward for tree in budget.trees]) >= -1e-12)
    assert len(gap.points) > 3
    for tree, point in zip(gap.trees[:-1], gap.points, strict=False):
        shares = (tree.predict(X.iloc[train]) == "treated").groupby(group).mean()
        assert np.ptp(shares) == pytest.approx(point["gap_train"])
        assert point["gap_train"] <= point["cap"] + 1e-12
    assert gap.points[0]["change"]["ci_high"] < 0


def test_a_capped_gap_never_reads_the_attribute():
    X, Gamma = scores(one_question, 600)
    group = pd.Series(X.a + X.b > 0, name="group")
    policy = grovr.learn_policy(X, Gamma, max_gap=0.1, protected=group, depth=1, **QUICK)
    treated = (policy.tree.predict(X) == "treated").drop(policy.test_rows)
    assert np.ptp(treated.groupby(group).mean()) <= 0.1
    with pytest.raises(grovr.InputError, match="both protected and a covariate"):
        grovr.learn_policy(X.assign(group=group), Gamma, max_gap=0.1, protected=group, **QUICK)


def test_agreement_is_cohens_kappa():
    rng = np.random.default_rng(3)
    first, weights = rng.random(200) < 0.3, rng.uniform(1, 3, 200)
    second = first ^ (rng.random(200) < 0.2)
    expected = cohen_kappa_score(first, second, sample_weight=weights)
    assert agreement(Sample.of(200, weights), first, second) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_share": 30}, "max_share must be at least 0 and at most 1"),
        ({"depth": 3}, "depth must be 1 or 2"),
        ({"max_gap": 0.1}, "go together"),
        ({"clusters": np.arange(200) % 9}, "needs 10 clusters"),
        ({"max_share": 0.5, "engine": "r"}, "policytree has no max_share"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(grovr.InputError, match=message):
        grovr.learn_policy(*scores(one_question, 200), **options)
