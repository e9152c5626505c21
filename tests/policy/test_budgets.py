"""Budgets in places and in money, and the figures that put a decision in money."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

import grovr
from grovr.core.estimate import Sample
from grovr.policy import solve
from grovr.policy.learning.ordering import best_order, chance_table
from grovr.rules.nodes import Leaf
from policy.planted import one_question, scores


@pytest.mark.parametrize("seed", range(40))
def test_an_order_of_leaves_solves_the_linear_programme(seed):
    rng = np.random.default_rng(seed)
    arms, limit = rng.integers(2, 6), rng.uniform(0, 8)
    gains, costs = rng.normal(size=(4, arms)), rng.integers(0, 5, (4, arms)).astype(float)
    gains[:, 0] = costs[:, 0] = 0
    chances = chance_table(best_order(Leaf(0), gains, costs, np.ones(4)).fill(costs, limit), arms)
    one_each = np.kron(np.eye(4), np.ones(arms))
    best = linprog(-gains.ravel(), [costs.ravel()], [limit], one_each, np.ones(4))
    assert (chances * gains).sum() == pytest.approx(-best.fun)
    assert (chances * costs).sum() <= limit + 1e-9


def test_places_left_by_those_who_gain_most_go_by_lottery_to_the_rest():
    X, Gamma = scores(lambda X: 0.6 + 1.2 * (X.a > 1.28), 3000)
    policy = grovr.learn_policy(X, Gamma, max_share=0.3)
    chances = policy.recommended.chances(X)["treated"]
    assert policy.verdict == "target" and 0.299 < chances.mean() <= 0.3
    assert chances[X.a > 1.4].min() == 1
    low, high = policy.gain["lottery"].conf_int()
    assert 0 < low < 1.2 * 0.1 * 0.7 < high
    for steps, given in zip(policy.judged.steps, policy.judged.by_order, strict=True):
        assert [given[steps == k, 1].mean() for k in range(1, 5)] == pytest.approx([0.3] * 4)


def test_a_budget_is_not_spent_on_those_it_harms():
    X, Gamma = scores(lambda X: np.where(X.a > 1, 1, -1))
    rule = grovr.learn_policy(X, Gamma, max_share=0.6).recommended
    assert (rule.predict(X, places=1500) == "treated").mean() == pytest.approx(0.16, abs=0.03)


def test_rows_without_scores_count_in_the_budget_and_win_no_gain():
    X, Gamma = scores(lambda X: 2 + 0 * X.a, noise=0.3)
    problem = grovr.learn_policy(X, Gamma, max_share=0.3, depth=1).problem
    kept = np.random.default_rng(1).random(2000) > np.where(X.a > 0, 0.8, 0)
    partly = replace(problem.scores, sample=Sample.of(2000, kept * 1.0))
    policy = solve(replace(problem, scores=partly, enrolled=np.ones(2000)), level=0.95)
    assert policy.tree.chances(X)["treated"].mean() == pytest.approx(0.3, abs=1e-3)
    # Treating only those who stayed looks better among them, and is no better for everyone.
    stayers = policy.judged.rival(
        lambda _, rows: np.where(X.a.values[rows, None] <= 0, [0.4, 0.6], [1, 0])
    )
    gain = stayers.estimate(policy.untargeted[0].contrast(policy.validation, stayers))
    assert abs(gain.estimate) < 0.04 < 0.3 < stayers.gain(over=np.array([0.7, 0.3])).estimate


def test_money_goes_first_where_it_buys_most():
    X, Gamma = scores(lambda X: 1)
    price = np.where(X.b > 0, 10, 40)
    policy = grovr.learn_policy(X, Gamma, price=price, budget=5)
    chances = policy.recommended.chances(X)["treated"]
    assert policy.verdict == "target" and 4.98 < (chances * price).mean() <= 5
    assert chances[X.b > 0].mean() > 0.9
    frontier = policy.budget_frontier([2, 8])
    assert frontier.unit == "money"
    assert [point["spend"] for point in frontier.points] == pytest.approx([2, 8, 5])


def test_three_arms_share_one_budget_that_holds_on_new_rows():
    def effects(X):
        return {"letter": 0.3 + 0 * X.a, "visit": np.where(X.a > 0.5, 2, 0.3)}

    policy = grovr.learn_policy(*scores(effects, 3000), price={"Visit": 5, "letter": 1}, budget=2)
    new, Gamma = scores(effects, 50_000, seed=1, noise=0)
    chances = policy.recommended.chances(new)
    assert policy.verdict == "target" and (chances @ [0, 1, 5]).mean() == pytest.approx(2, rel=0.05)
    assert (chances * Gamma.sub(Gamma.control, axis=0)).sum(axis=1).mean() > 0.68
    exact = policy.rule_for(new, price={"visit": 5, "letter": 1}).chances(new) @ [0, 1, 5]
    assert 1.99 < exact.mean() <= 2


def test_a_mixture_of_arms_is_a_rival_and_can_be_the_recommendation():
    X, Gamma = scores(lambda X: {"letter": 0.6, "visit": 1.8})
    policy = grovr.learn_policy(X, Gamma, price={"letter": 1, "visit": 5}, budget=2)
    assert (policy.verdict, policy.arm) == ("lottery", "visit")
    assert policy.recommended.chances(X).mean().tolist() == [0, 0.75, 0.25]


def test_money_figures_are_the_plain_arithmetic():
    X, Gamma = scores(lambda X: 0.25, 1000)
    effect = (Gamma.treated - Gamma.control).mean()
    policy = grovr.learn_policy(X, Gamma, price=20, worth=400, max_share=0.5)
    figures = policy.money(binary=True, population=1000)["recommended"]
    assert policy.net_effect.estimate == pytest.approx(effect - 20 / 400)
    assert figures["cost_per_unit"]["estimate"] == pytest.approx(20 / effect)
    assert figures["break_even_price"]["estimate"] == pytest.approx(400 * effect)
    assert figures["number_needed_to_treat"]["estimate"] == pytest.approx(1 / effect)
    assert figures["cost_per_unit"]["ci_high"] == pytest.approx(10 / figures["gain"]["ci_low"])
    totals = figures["totals"]
    assert (totals["treated"], totals["spend"]) == pytest.approx((500, 10_000))
    assert totals["gain"]["estimate"] == pytest.approx(500 * effect)


def test_a_gain_that_may_be_zero_has_no_upper_limit_to_its_cost():
    X, Gamma = scores(lambda X: 0, 300)
    Gamma["treated"] += 0.01 - (Gamma.treated - Gamma.control).mean()
    cost = grovr.learn_policy(X, Gamma, price=1).money()["everyone"]["treated"]["cost_per_unit"]
    assert (cost["estimate"], cost["ci_high"]) == (pytest.approx(100), None)


def test_each_price_gives_the_decision_that_it_would_have_given_alone():
    X, Gamma = scores(lambda X: 1.5 + one_question(X), 1000)
    rows = grovr.learn_policy(X, Gamma, price=15, worth=10).by_price([0, 1, 1.2, 4])
    assert [row["verdict"] for row in rows] == ["treat_all", "target", "target", "treat_none"]
    alone = grovr.learn_policy(X, Gamma, price=18, worth=10)
    assert rows[2]["price"] == pytest.approx({"treated": 18})
    assert rows[2]["gain"] == pytest.approx(alone.to_dict()["gain"]["treat_none"])
    assert grovr.learn_policy(X, Gamma, price=15).by_price() == []


@pytest.mark.parametrize(("max_share", "differs"), [(None, 0.5), (0.1, 0.1 * 0.9)])
def test_the_detectable_gain_is_that_of_the_closest_rival(max_share, differs):
    X, Gamma = scores(lambda X: 1.0, noise=4)
    policy = grovr.learn_policy(X, Gamma, max_share=max_share)
    assert policy.detectable_gain == pytest.approx(2.8 * 4 * (differs / 2000) ** 0.5, rel=0.2)
