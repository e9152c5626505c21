"""The learner, the protocol that judges it, and the verdict."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import grovr
from grovr.core.files import to_json
from grovr.policy import solve
from grovr.policy.judging.stability import agreement
from grovr.policy.judging.stretched import stretch_up
from grovr.policy.learning.thresholds import round_cuts
from policy.planted import one_question, scores, two_questions

SPLIT = {"test_share": 0.5, "refits": 10}


def interaction(X):
    return np.where((X.a > 0) ^ (X.b > 0), 0.7, -0.7)


@pytest.mark.parametrize("options", [{}, SPLIT])
@pytest.mark.parametrize(
    ("effect", "depth", "variables"),
    [(one_question, 1, {"a"}), (two_questions, 2, {"a", "b"}), (interaction, 2, {"a", "b"})],
)
def test_a_planted_rule_is_found_at_its_depth(effect, depth, variables, options):
    X, Gamma = scores(effect)
    policy = grovr.learn_policy(X, Gamma, **options)
    assert (policy.verdict, policy.depth, set(policy.tree.variables)) == (
        "target",
        depth,
        variables,
    )
    assert np.mean((policy.recommended.predict(X) == "treated") == (effect(X) > 0)) > 0.95


@pytest.mark.parametrize(
    ("effect", "max_share", "verdict", "share"),
    [
        (0.5, None, "treat_all", 1),
        (0.5, 1, "treat_all", 1),
        (-0.5, None, "treat_none", 0),
        (0.0, None, "inconclusive", None),
        (0.5, 0.3, "lottery", 0.3),
    ],
)
def test_a_constant_effect_is_never_a_reason_to_target(effect, max_share, verdict, share):
    X, Gamma = scores(lambda X: effect, 1000)
    policy = grovr.learn_policy(X, Gamma, max_share=max_share)
    assert (policy.verdict, policy.arm) == (verdict, "treated" if share else None)
    if share is None:
        assert policy.recommended is None
    else:
        assert (policy.recommended.chances(X)["treated"] == share).all()


def test_judged_gain_is_zero_on_average_without_heterogeneity():
    gains = [
        grovr.learn_policy(*scores(lambda X: 0.1, 300, seed), depth=1).gain["random"].estimate
        for seed in range(30)
    ]
    assert abs(np.mean(gains)) < 3 * np.std(gains) / np.sqrt(len(gains))


@pytest.mark.parametrize("options", [{}, {"max_share": 0.3}, SPLIT])
def test_no_row_is_judged_by_a_rule_that_saw_it_or_any_later_fold(options):
    X, Gamma = scores(two_questions, 600)
    sites = np.arange(600) % 60
    first = grovr.learn_policy(X, Gamma, clusters=sites, **options).judged
    steps = first.steps[0]
    assert (pd.Series(steps).groupby(sites).nunique() == 1).all()
    changed = min(2, steps.max())
    Gamma[steps >= changed] *= -50
    second = grovr.learn_policy(X, Gamma, clusters=sites, **options).judged
    same = (first.by_order[0] == second.by_order[0]).all(axis=1)
    assert same[steps <= changed].all()
    assert options is SPLIT or not same[steps > changed].all()


def test_a_selection_of_columns_sees_only_training_rows_and_binds_each_rule():
    X, Gamma = scores(two_questions, 600)
    given = []

    def select(rows):
        given.append(set(rows))
        return np.array([1])

    policy = solve(replace(grovr.learn_policy(X, Gamma).problem, select=select), level=0.95)
    trains = [set(np.flatnonzero(s < k)) for s in policy.judged.steps for k in range(1, 5)]
    assert given == [*trains, set(range(600))]
    assert list(policy.stability.to_frame().index) == ["b"]


def test_gains_and_their_errors_follow_the_documented_formula():
    X, Gamma = scores(lambda X: 0.2 * one_question(X), 900)
    rng = np.random.default_rng(1)
    sites, weights = rng.integers(0, 60, 900), rng.uniform(0.2, 3, 900)
    policy = grovr.learn_policy(X, Gamma, clusters=sites, sample_weights=weights)
    steps, treats = policy.judged.steps, policy.judged.by_order[..., 1]
    effects = (Gamma.treated - Gamma.control).to_numpy()
    assert (steps.sum(axis=0) == 20).all()

    def mean_and_variance(x, w):
        mean = np.average(x, weights=w)
        totals = pd.DataFrame({"w": w, "e": w * (x - mean)}).groupby(sites).sum() / w.sum()
        return mean, (totals.e**2 / (1 - totals.w)).sum()

    for baseline, chance in {"treat_none": 0, "treat_all": 1}.items():
        terms = (treats - chance) * effects
        means, variances = np.transpose([*map(mean_and_variance, terms, weights * steps)])
        masses = steps @ weights
        mean = np.average(means, weights=masses)
        variance = np.average(variances - (means - mean) ** 2, weights=masses)
        floor = mean_and_variance(np.average(terms, axis=0, weights=steps), weights)[1]
        found = policy.gain[baseline]
        assert (found.estimate, found.std_err**2) == pytest.approx((mean, max(variance, floor)))


def test_one_split_judges_the_very_rule_that_is_printed():
    X, Gamma = scores(one_question, 900)
    weights = np.random.default_rng(1).uniform(0.2, 3, 900)
    policy = grovr.learn_policy(X, Gamma, sample_weights=weights, **SPLIT)
    test = policy.test_rows
    treats = (policy.tree.predict(X) == "treated").to_numpy()[test]
    control, treated = Gamma.to_numpy()[test].T

    def value(chance):
        return np.average(chance * treated + (1 - chance) * control, weights=weights[test])

    share = np.average(treats, weights=weights[test])
    assert (len(test), policy.value.estimate) == (450, pytest.approx(value(treats)))
    for baseline, chance in {"treat_none": 0, "treat_all": 1, "random": share}.items():
        assert policy.gain[baseline].estimate == pytest.approx(value(treats) - value(chance))
    leaves = policy.leaves
    assert (leaves["share"] * leaves["effect.estimate"]).sum() == pytest.approx(value(1) - value(0))
    assert not leaves["in_sample"].any()


def test_groups_other_outcomes_and_other_learners_use_the_judged_actions():
    X, Gamma = scores(one_question, 800)
    policy = grovr.learn_policy(X, Gamma, current=X.b > 0)
    judged, own, group = policy.judged, policy.problem.scores, (X.c > 0).to_numpy()
    whole = policy.gain["treat_none"].estimate
    assert sum(judged.gain(within=g).estimate * g.mean() for g in (group, ~group)) == pytest.approx(
        whole
    )
    assert policy.effect_on(replace(own, values=3 * own.values)).estimate == pytest.approx(
        3 * whole
    )
    today = judged.rival(lambda train, rows: np.eye(2)[(X.b > 0).to_numpy(int)[rows]])
    assert judged.gain(over=today).to_dict() == pytest.approx(policy.gain["current"].to_dict())
    assert policy.leaves["in_sample"].all()


def test_both_engines_report_the_same_rule():
    X, Gamma = scores(two_questions, 400)
    X.loc[::7, "a"] = np.nan
    weights = np.arange(400) % 4
    in_r, native = (
        grovr.learn_policy(X, Gamma, sample_weights=weights, depth=2, engine=engine).tree
        for engine in ("r", "native")
    )
    assert (in_r.engine, native.engine) == ("r", "native")
    assert in_r.predict(X[weights > 0]).equals(native.predict(X[weights > 0]))


def test_the_order_of_rows_in_gamma_its_columns_and_threads_change_nothing():
    X, Gamma = scores(one_question, 400)
    shuffled = grovr.learn_policy(X, Gamma.sample(frac=1, random_state=0).iloc[:, ::-1], threads=3)
    assert shuffled.to_dict() == grovr.learn_policy(X, Gamma, threads=1).to_dict()


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
def test_the_outcomes_unit_and_sign_do_not_matter(factor):
    X, Gamma = scores(two_questions, 500)
    usual = grovr.learn_policy(X, Gamma, cost=0.2)
    other = grovr.learn_policy(X, -factor * Gamma, cost=0.2 * factor, lower_is_better=True)
    assert (other.verdict, other.tree.root) == (usual.verdict, usual.tree.root)


def test_a_known_cost_decides_even_where_the_outcome_shows_nothing():
    X, Gamma = scores(lambda X: 0.5, 3000, noise=3)
    X[list("defghijk")] = np.random.default_rng(5).normal(size=(3000, 8))
    policy = grovr.learn_policy(X, Gamma, cost=1.5 * (X.k > 0))
    assert np.mean((policy.tree.predict(X) == "treated") == (X.k <= 0)) > 0.9


def test_missing_values_can_be_the_reason_to_treat():
    X, Gamma = scores(one_question, 800)
    X["a"] = X["c"].where(X.a <= 0)
    rule = grovr.learn_policy(X, Gamma).recommended
    assert ((rule.predict(X) == "treated") == X.a.isna()).all()


@pytest.mark.parametrize("X", [np.zeros((60, 1)), np.arange(60.0), np.full((60, 1), np.inf)])
@pytest.mark.parametrize("effect", [0, 1])
def test_scores_without_noise_and_columns_without_use_give_a_plain_verdict(X, effect):
    policy = grovr.learn_policy(X, np.tile([0.0, effect], (60, 1)), max_share=0.5)
    assert policy.verdict == ("lottery" if effect else "inconclusive")
    assert json.loads(to_json(policy.to_dict()))["depth"] == 0


def test_each_of_several_arms_goes_to_those_it_suits():
    X, Gamma = scores(lambda X: {"call": one_question(X), "visit": -one_question(X), "text": -0.5})
    policy = grovr.learn_policy(X, Gamma)
    assert policy.verdict == "target" and len(policy.rivals) == 4
    assert np.mean(policy.tree.predict(X) == np.where(X.a > 0, "call", "visit")) > 0.97


def test_choosing_the_best_of_several_arms_is_allowed_for():
    X, Gamma = scores(lambda X: dict.fromkeys("pqrst", 0), 400)
    effects = Gamma.sub(Gamma.control, axis=0)
    effects -= effects.mean()
    for errors, verdict in ((2.2, "inconclusive"), (2.8, "treat_all")):
        best = effects.assign(r=effects.r + errors * effects.r.sem())
        policy = grovr.learn_policy(X, best, depth=1)
        assert (policy.verdict, policy.net_effect.conf_int()[0] > 0) == (verdict, True)
    assert policy.arm == "r" and (policy.recommended.predict(X) == "r").all()


def test_a_capped_gap_holds_and_never_reads_the_attribute():
    X, Gamma = scores(one_question, 600)
    group = pd.Series(X.a + X.b > 0, name="group")
    for budget in (None, 0.2):
        policy = grovr.learn_policy(X, Gamma, max_gap=0.1, protected=group, max_share=budget)
        treated = policy.tree.chances(X)["treated"]
        assert np.ptp(treated.groupby(group).mean()) <= 0.1 + 1e-3
        assert treated.mean() <= (budget or 1) and (treated * one_question(X)).mean() > 0.1
    with pytest.raises(grovr.InputError, match="both protected and a covariate"):
        grovr.learn_policy(X.assign(group=group), Gamma, max_gap=0.1, protected=group)


def test_caps_hold_at_every_frontier_point():
    X, Gamma = scores(one_question, 1000)
    group = pd.Series(X.a + np.random.default_rng(2).normal(size=1000) > 0, name="group")
    policy = grovr.learn_policy(X, Gamma)
    budget, gap = policy.budget_frontier(), policy.gap_frontier(group)
    assert len(budget.points) > 5 and len(gap.points) > 3
    for tree, point in zip(budget.trees[:-1], budget.points, strict=False):
        assert max(tree.chances(X)["treated"].mean(), point["share_treated"]) <= point["cap"] + 1e-9
        assert (
            point["gain"]["ci_low"]
            < min(point["cap"], 0.5) + 0.02
            < point["gain"]["ci_high"] + 0.05
        )
    for tree, point in zip(gap.trees[:-1], gap.points, strict=False):
        assert np.ptp(tree.chances(X)["treated"].groupby(group).mean()) <= point["cap"] + 1e-9
    assert gap.points[0]["change"]["ci_high"] < 0


def test_agreement_is_cohens_kappa_among_rows_with_something_at_stake():
    rng = np.random.default_rng(3)
    first, weights = rng.integers(0, 2, 200), rng.uniform(1, 3, 200)
    second = np.where(rng.random(200) < 0.3, 0, first)
    expected = cohen_kappa_score(first, second, sample_weight=weights)
    stakes = np.column_stack([np.zeros(200), rng.choice([-2, 2], 200)])
    rules = np.eye(2)[first], second, np.eye(2)
    assert agreement(*rules, stakes, weights) == pytest.approx(expected)
    assert agreement(*rules, stakes * (first == second)[:, None], weights) == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_threshold_is_round_and_has_ten_rows_on_each_side(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(rng.normal(0, 5), 2, rng.integers(40, 4000)) * (-1) ** seed
    cuts = round_cuts(values)
    assert len(cuts) > 1 and not np.isin(cuts, values).any()
    assert np.bincount(np.searchsorted(cuts, values)).min() >= 10
    assert all(float(f"{cut:.3g}") == cut for cut in cuts)


def test_a_rare_level_is_never_named():
    job = np.repeat(["clerk", "nurse", "keeper", None], [200, 200, 5, 60])
    Gamma = np.column_stack([np.zeros(465), np.where(np.arange(465) < 400, -1, 1)])
    tree = grovr.learn_policy(pd.DataFrame({"job": job}), Gamma).tree
    assert tree.depth and "keeper" not in json.dumps(tree.to_dict()["root"]) + tree.describe()


def test_a_handful_of_peoples_figures_cannot_be_had_by_subtraction():
    X, Gamma = scores(one_question, 400, noise=0.1)
    today = grovr.learn_policy(X, Gamma, **SPLIT).tree.predict(X) == "treated"
    today[:8] = ~today[:8]
    saved = grovr.learn_policy(X, Gamma, current=today, **SPLIT).to_dict()
    assert saved["gain"]["current"]["estimate"] is None is not saved["gain"]["random"]["estimate"]

    X = pd.DataFrame({"few": np.arange(400) < 30})
    Gamma = np.column_stack([np.zeros(400), np.where(X.few, 50, -1)])
    saved = grovr.learn_policy(X, Gamma, min_node_size=1, test_share=0.1, refits=10).to_dict()
    assert [(leaf["n"], leaf["effect"]["estimate"]) for leaf in saved["leaves"]] == [
        (None, None)
    ] * 2
    assert saved["value"]["estimate"] is saved["gain"]["treat_all"]["estimate"] is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_share": 30}, "max_share must be at least 0 and at most 1"),
        ({"depth": 3}, "depth must be 1 or 2"),
        ({"max_gap": 0.1}, "go together"),
        ({"clusters": np.arange(200) % 19}, "needs 20 clusters"),
        ({"test_share": 0.02}, "there are 196 and 4"),
        ({"budget": 3}, "needs price="),
        ({"worth": 3}, "Give price="),
        ({"budget": 3, "price": 5, "max_share": 0.5}, "not both"),
        ({"price": -1}, "must not be negative"),
        ({"price": {"letter": 1}}, "must name each of 'treated'"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(grovr.InputError, match=message):
        grovr.learn_policy(*scores(one_question, 200), **options)


def test_a_stretched_interval_agrees_with_its_p_value_and_turns_round():
    plain = grovr.Estimate(-0.3, 0.1, 40, slope=0.01)
    (low, high), longer = plain.conf_int(), stretch_up(plain, 1.5)
    assert longer.conf_int() == pytest.approx((low, -0.3 + 1.5 * (high + 0.3)))
    assert longer.conf_int(1 - longer.p_value)[1] == pytest.approx(0, abs=1e-9)
    assert longer.scaled(-2).conf_int() == pytest.approx([-2 * x for x in longer.conf_int()[::-1]])


def test_only_rules_that_disagree_lengthen_the_upper_limit():
    def lean(effect):
        gain = grovr.learn_policy(*scores(effect, n=1000)).gain["random"]
        low, high = gain.conf_int()
        return (high - gain.estimate) / (gain.estimate - low)

    assert lean(one_question) == pytest.approx(1, abs=0.03)
    assert lean(lambda X: 0) > 1.05
