"""The formatted tables of what an allocation gains and costs."""

from grovr.core.files import Json
from grovr.display.phrases import ABSENT, arm_name, capital, listing, number, percent, scaled
from grovr.display.table import Table
from grovr.report import advice, decision
from grovr.report.view import OutcomeView, firm, sign


def _allocations(outcome: OutcomeView) -> dict[str, Json]:
    """The recommendation beside the other ways to allocate."""
    if not (policy := outcome.policy) or not policy["money"]["everyone"]:
        return {}
    options = {"Recommended": outcome.worth_of_advice}
    if outcome.verdict != "target" and outcome.tree.depth:
        options["The best rule found"] = policy["money"]["tree"]
    for arm, figures in policy["money"]["everyone"].items():
        if not (outcome.verdict == "treat_all" and arm == policy["arm"]):
            name = (
                f"{capital(arm_name(arm))} for everyone"
                if outcome.study.several_arms
                else "Treat everyone"
            )
            options[name + " (over budget)" * _over_budget(policy["budget"], figures)] = figures
    return {name: figures for name, figures in options.items() if figures}


def _over_budget(budget: Json | None, figures: Json) -> bool:
    if not budget:
        return False
    used = figures["spend" if budget["kind"] == "money" else "share_treated"]
    return bool(used > budget["limit"] * (1 + 1e-9))


def money(outcome: OutcomeView) -> Table | None:
    study, allocations = outcome.study, _allocations(outcome)
    priced = any(figures["spend"] is not None for figures in allocations.values())
    if not allocations or not (
        priced or outcome.costs or study.spec["population"] or len(allocations) > 1
    ):
        return None
    worth = study.worth(outcome.name)
    rows = [
        {
            "Allocation": name,
            "Treated": percent(figures["share_treated"]),
            "Gain per person": firm(figures["gain"]),
            "Spending per person": study.money(figures["spend"]),
            f"Cost for each {advice.unit_gained(outcome)}": advice.unit_cost(outcome, figures)
            or ABSENT,
            "Break-even price": "none"
            if worth and sign(even) < 0
            else study.money_interval(even if worth else None),
            "Gain per person treated": ABSENT
            if worth
            else firm(even and scaled(even, outcome.scale)),
            "Number needed to treat": firm(figures["number_needed_to_treat"]),
        }
        for name, figures in allocations.items()
        for even in [figures["break_even_price"]]
    ]
    note = f"Gains are {outcome.in_units}, before cost, with adjusted intervals. " + (
        "The break-even price, for each person treated, is the one at which the gain just pays."
        if worth
        else "Treatment breaks even if its cost is worth no more than the gain per person treated."
    )
    if study.spec["received"]:
        note += " The share treated counts offers, but a person treated is one who takes it up."
    return Table.of_records("What it gains and costs", rows, note)


def totals(outcome: OutcomeView) -> Table | None:
    study = outcome.study
    noun, fewer = advice.counted(outcome)
    cases = f"{capital(noun)}s {'averted' if fewer else 'gained'}"
    rows = [
        {
            "Allocation": name,
            "Treated": number(figures["totals"]["treated"], 0),
            cases if outcome.ends else "Gain": ABSENT
            if outcome.is_overall
            else advice.total_gain(outcome, figures),
            "Spending": study.money(figures["totals"]["spend"]),
        }
        for name, figures in _allocations(outcome).items()
        if figures["totals"]
    ]
    if not rows:
        return None
    note = "For people like those in the study."
    return Table.of_records(f"Totals for {study.spec['population']:,} people", rows, note)


def prices(outcome: OutcomeView) -> Table | None:
    if not outcome.policy or not (found := outcome.policy["by_price"]):
        return None
    study = outcome.study
    in_money = bool(study.worth(outcome.name) or study.spec["budget"] is not None)

    def price(amounts: dict[str, float]) -> str:
        shown = {
            arm: study.money(amount) if in_money else number(amount * outcome.scale)
            for arm, amount in amounts.items()
        }
        if len(set(shown.values())) == 1:
            return shown.popitem()[1]
        return listing(f"{amount} for {arm_name(arm)}" for arm, amount in shown.items())

    rows = [
        [
            price(row["price"]) + " (as given)" * (row["multiple"] == 1),
            decision.verdict_name(study, row["verdict"]),
            row["rule"] or ABSENT,
            percent(row["share_treated"]),
            firm(row["gain"]) if row["share_treated"] else ABSENT,
        ]
        for row in found
    ]
    header = ["Mean price" if in_money else "Mean cost", "Verdict", "Recommendation", "Treated"]
    header.append("Gain per person" + ", net of cost" * outcome.costs)
    note = "Each rule is learnt and judged afresh at its price."
    return Table("How the recommendation changes with the price", header, rows, note, 3)
