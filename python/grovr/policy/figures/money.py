"""A decision in money: what its gains cost, and how it would change with the price."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.checks import check_number
from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.policy.decision import Decision
from grovr.policy.figures.disclosure import Shown
from grovr.policy.judging.rivals import choice_level
from grovr.policy.problem import Problem, column_means, row_sums

MULTIPLES = (0.0, 0.5, 1.0, 2.0, 4.0)


def spend(problem: Problem, chances: Floats) -> float | None:
    """The money that these chances cost for each person enrolled."""
    if problem.prices is None:
        return None
    return problem.everyone.average(row_sums(chances, problem.prices))


def money_figures(
    policy: Decision, *, binary: bool = False, span: float = 1.0, population: float | None = None
) -> Json:
    """The figures of the recommended rule, of the best tree, and of each arm for everyone.

    Gains are before any cost, and more is better. A tree's gain and ratios come from the judged
    actions, and its share, spend and their totals from the printed rule. A ratio has no upper
    limit where the gain may be zero. The break-even price, for each person treated, is in money
    when the outcome has a `worth`, and otherwise in the outcome's units. Like the price, it is for
    those who take up an offer. A `binary` outcome, whose two values are `span` apart, has a number
    needed to treat.
    """
    if population is not None:
        check_number("population", population, 0, strict=True)
    problem, judged = policy.problem, policy.judged
    gross = replace(problem.scores, costs=None)

    def figures(
        printed: Floats, judged: Floats, weights: Floats, gain: Estimate, level: float
    ) -> Json:
        share, cost = problem.everyone.average(1 - printed[:, 0]), spend(problem, printed)
        treated = float(np.average(judged[:, 1:].sum(axis=1), weights=weights))
        paid, takers = None, treated
        if problem.take_up is not None:
            takes = row_sums(judged[:, 1:], problem.take_up[:, 1:])
            takers = float(np.average(takes, weights=weights))
        if problem.prices is not None:
            paid = float(np.average(row_sums(judged, problem.prices), weights=weights))
        totals = population and {
            "population": population,
            "treated": share * population,
            "spend": None if cost is None else cost * population,
            "gain": gain.scaled(population).to_dict(adjusted=level),
        }
        return {
            "share_treated": share,
            "spend": cost,
            "gain": gain.to_dict(adjusted=level),
            "cost_per_unit": _for_each_unit(paid, _limits(gain, 1, level)),
            "break_even_price": _limits(gain, (problem.worth or 1) / takers, level)
            if takers
            else None,
            "number_needed_to_treat": _for_each_unit(
                treated * span * binary, _limits(gain, 1, level)
            ),
            "totals": totals,
        }

    def for_all(chances: Floats) -> Json:
        chances = np.broadcast_to(chances, gross.values.shape)
        gain = gross.value(chances - gross.chances(0))
        return figures(
            chances, chances, gross.sample.weights, gain, choice_level(policy.level, problem.arms)
        )

    tree = None
    if Shown(problem).admit(policy.rule):
        weights = gross.sample.weights * judged.rows
        tree = figures(policy.chances, judged.chances, weights, judged.gain(gross), policy.level)
    recommended = tree if policy.verdict == "target" else None
    if policy.fallback is not None:
        recommended = for_all(policy.fallback.leaf.chances(problem.arms))
    everyone = {
        str(name): for_all(gross.chances(arm)) for arm, name in enumerate(gross.arms) if arm
    }
    return {"recommended": recommended, "tree": tree, "everyone": everyone}


def _limits(gain: Estimate, factor: float, level: float) -> Json:
    figures = gain.scaled(factor).to_dict(adjusted=level)
    return {name: figure for name, figure in figures.items() if name != "std_err"}


def _for_each_unit(amount: float | None, gain: Json) -> Json | None:
    """The amount is known, so the gain's upper limits give the ratio's lower ones."""
    if not amount:
        return None
    parts = {"estimate": gain["estimate"]}
    for low, high in (("ci_low", "ci_high"), ("adjusted_low", "adjusted_high")):
        parts |= {low: gain[high], high: gain[low]}
    return {name: amount / part if part > 0 else None for name, part in parts.items()}


def by_price(policy: Decision, multiples: Sequence[float] = MULTIPLES) -> list[Json]:
    """The decision at each multiple of the prices, or of the costs when nothing has a price.

    It is empty where the price plays no part: with no cost, no `worth` and no budget in money.
    """
    problem, scores = policy.problem, policy.problem.scores
    prices, varied = problem.prices, scores.costs
    if prices is not None and (problem.worth or problem.settings.budget is not None):
        varied = prices / problem.worth if problem.worth else np.zeros(prices.shape)
    elif varied is None:
        return []
    else:
        prices = None
    register, rows = Shown(problem, policy.rule), []
    for multiple in multiples:
        check_number("Each multiple", multiple, 0)
        costs = (multiple - 1) * varied + (0 if scores.costs is None else scores.costs)
        changes: dict[str, object] = {"scores": replace(scores, costs=costs)}
        changes |= {} if prices is None else {"prices": multiple * prices}
        validation, refits = (part.under(**changes) for part in (policy.validation, policy.refits))
        decision = policy if multiple == 1 else Decision(validation, refits, policy.level)
        means = multiple * column_means(
            problem.everyone.weights, varied if prices is None else prices
        )
        price = dict(zip(map(str, scores.arms[1:]), means[1:].tolist(), strict=True))
        rows.append({"multiple": multiple, "price": price, **_recommendation(decision, register)})
    return rows


def _recommendation(decision: Decision, register: Shown) -> Json:
    problem, rule = decision.problem, decision.recommended
    row: Json = {"verdict": decision.verdict, "arm": decision.arm, "rule": None}
    row |= dict.fromkeys(("share_treated", "spend", "gain"))
    if rule is None:
        return row
    row["rule"] = rule.instruction()
    level = decision.level
    if decision.fallback is not None:
        level = choice_level(level, problem.arms)
        gain, chances = decision.fallback.effect, decision.validation.given(rule).chances
    elif register.admit(decision.rule):
        gain, chances = decision.judged.gain(), decision.chances
    else:
        return row
    share = problem.everyone.average(1 - chances[:, 0])
    row |= {"share_treated": share, "spend": spend(problem, chances)}
    return row | {"gain": gain.to_dict(adjusted=level)}
