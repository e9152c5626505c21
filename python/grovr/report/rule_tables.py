"""The formatted tables of a rule: its leaves, its worth in money, and what else it does."""

from grovr.core.files import Json
from grovr.display.phrases import (
    ABSENT,
    confidence,
    interval,
    listing,
    number,
    parts,
    percent,
    points,
    scaled,
)
from grovr.display.table import Table
from grovr.policy.plots import distinct_points
from grovr.report import decision, evidence
from grovr.report.view import OutcomeView, StudyView, widest
from grovr.rules.sentences import describe_leaf


def _firm(figure: Json | None) -> str:
    return interval(figure, widest(figure))


def decisions(study: StudyView) -> Table | None:
    rows = [
        [
            outcome.label,
            decision.VERDICTS[outcome.verdict],
            decision.recommendation(outcome) or ABSENT,
            *([fact.answer for fact in decision.facts(outcome)] or [ABSENT] * 3),
        ]
        for outcome in study.decided
    ]
    for outcome, row in zip(study.decided, rows, strict=True):
        if decision.facts(outcome):
            gain = outcome["policy"]["money"]["recommended"]["gain"]
            row[4] += f" ({parts(gain, widest(gain))[1]})"
    header = ["Outcome", "Verdict", "Recommendation", "Treated", "Gain per person", "Cost"]
    note = "A gain is over treating no one, averaged over everyone, with its adjusted interval."
    return Table("Decisions", header, rows, note, 3) if rows else None


def leaves(outcome: OutcomeView) -> Table | None:
    if not outcome.policy:
        return None
    study, found = outcome.study, outcome.policy["leaves"]
    ordered = outcome.policy["budget"] is not None and outcome.policy["rivals"] != []
    rows = [
        [
            leaf["condition"],
            describe_leaf(end, outcome.tree.actions),
            *[str(leaf["priority"] or ABSENT)] * ordered,
            percent(leaf["share"]),
            number(leaf["n"], 0),
            *(interval(leaf["effects"][arm]) for arm in study.arms[1:]),
        ]
        for leaf, end in zip(found, outcome.tree.ends, strict=True)
    ]
    marked = ", in-sample" * any(leaf["in_sample"] for leaf in found)
    benefits = [
        f"Net benefit{f' of {arm!r}' * study.several_arms}{marked}" for arm in study.arms[1:]
    ]
    header = ["Who", "Action", *["Priority"] * ordered, "Share", "Rows", *benefits]
    note = (
        f"Shares are of people{study.weighting}, and intervals are 95%. {evidence.leaves(outcome)}"
    )
    return Table("The rule, leaf by leaf", header, rows, note, 2)


def gains(outcome: OutcomeView) -> Table | None:
    if not (policy := outcome.policy):
        return None
    names = decision.baselines(policy)
    rows = [[f"Over {words}", _firm(policy["gain"][name])] for name, words in names.items()]
    if outcome.study.several_arms:
        rows += [[f"Over: {rival['rule']}", _firm(rival["gain"])] for rival in policy["rivals"][1:]]
    header = ["Compared with", f"Gain per person ({confidence(policy['level'])} interval)"]
    return Table("What the rule gains", header, rows)


def depths(outcome: OutcomeView) -> Table:
    found = outcome["policy"]["depths"]
    rows = [
        [
            f"{tree['depth']}{' (chosen)' * (tree['depth'] == found['chosen'])}",
            tree["rule"],
            percent(tree["share_treated"]),
            parts(tree["gain"])[0],
        ]
        for tree in found["trees"]
    ]
    header = ["Depth", "Who is treated", "Share treated", "Gain over no one"]
    return Table("Depths compared", header, rows, evidence.depth_choice(outcome), 2)


def frontier(outcome: OutcomeView, found: Json) -> Table:
    def cap(limit: float | None) -> str:
        if limit is None:
            return "This rule"
        if found["kind"] == "gap":
            return f"{points(limit)} points"
        return outcome.study.money(limit) if found["unit"] == "money" else percent(limit)

    gap = found["kind"] == "gap"
    rows = [
        [
            cap(point["cap"]),
            point["rule"] + " (approximate search)" * (not point["exact"]),
            percent(point["share_treated"]),
            *[points(point["gap"])] * gap,
            parts(point["gain"])[0],
            interval(None if point["cap"] is None else point["change"]),
        ]
        for point in distinct_points(found)
    ]
    header = [
        "Cap",
        "Who is treated",
        "Share treated",
        *["Gap, points"] * gap,
        "Gain",
        "Change in gain",
    ]
    note = "A rule picked from here for its gain needs new data to be judged on."
    return Table(f"The rule at each {'cap on the gap' if gap else 'budget'}", header, rows, note, 2)


def money(outcome: OutcomeView) -> Table | None:
    """The recommendation beside the other ways to allocate."""
    if not (policy := outcome.policy) or not policy["money"]["everyone"]:
        return None
    study, found = outcome.study, policy["money"]
    options = {"Recommended": found["recommended"] if outcome.verdict != "treat_none" else None}
    if outcome.verdict != "target" and outcome.tree.depth:
        options["The best rule found"] = found["tree"]
    for arm, figures in found["everyone"].items():
        if not (outcome.verdict == "treat_all" and arm == policy["arm"]):
            options[f"'{arm}' for everyone" if study.several_arms else "Treat everyone"] = figures
    rows = [_money_row(outcome, name, figures) for name, figures in options.items() if figures]
    per_unit = f"Cost for each {decision.unit_gained(outcome)}"
    header = ["Allocation", "Treated", "Gain per person", "Spending per person", per_unit]
    header += ["Break-even price", "Number needed to treat"]
    header += ["Total treated", "Total gain", "Total spending"]
    note = (
        "Gains are before cost, with adjusted intervals. The break-even price, for each person "
        "treated, is the one at which the gain just pays for the treatment"
        + (
            "."
            if study.worth(outcome.name)
            else ". With no worth given, it is in the outcome's units."
        )
    )
    kept = [i for i in range(len(header)) if any(row[i] != ABSENT for row in rows)]
    rows = [[row[i] for i in kept] for row in rows]
    return Table("What it costs", [header[i] for i in kept], rows, note)


def _money_row(outcome: OutcomeView, name: str, figures: Json) -> list[str]:
    study, totals, price = outcome.study, figures["totals"] or {}, figures["break_even_price"]
    if study.worth(outcome.name):
        even = study.money_interval(price)
    else:
        even = outcome.amount(price and scaled(price, outcome.scale))
    return [
        name,
        percent(figures["share_treated"]),
        _firm(figures["gain"]),
        study.money(figures["spend"]),
        decision.unit_cost(outcome, figures) or ABSENT,
        even,
        _firm(figures["number_needed_to_treat"]),
        number(totals.get("treated"), 0),
        decision.total_gain(outcome, figures) if totals and not outcome.is_overall else ABSENT,
        study.money(totals.get("spend")),
    ]


def prices(outcome: OutcomeView) -> Table | None:
    if not outcome.policy or not (found := outcome.policy["by_price"]):
        return None
    study = outcome.study
    in_money = bool(study.worth(outcome.name) or study.spec["budget"] is not None)

    def price(amounts: dict[str, float]) -> str:
        shown = (
            study.money(x) if in_money else number(x * outcome.scale) for x in amounts.values()
        )
        return listing(dict.fromkeys(shown))

    rows = [
        [
            price(row["price"]) + " (as given)" * (row["multiple"] == 1),
            decision.VERDICTS[row["verdict"]],
            row["rule"] or ABSENT,
            percent(row["share_treated"]),
            _firm(row["gain"]) if row["share_treated"] else ABSENT,
        ]
        for row in found
    ]
    header = ["Mean price" if in_money else "Mean cost", "Verdict", "Recommendation", "Treated"]
    header.append("Gain per person" + ", net of cost" * outcome.costs)
    note = "Each rule is learnt and judged afresh at its price."
    return Table("How the recommendation changes with the price", header, rows, note, 3)


def across_outcomes(study: StudyView) -> Table | None:
    """A row for each outcome, and a column for each different recommendation."""
    advice: dict[str | None, list[OutcomeView]] = {}
    for outcome in study.decided:
        if decision.facts(outcome) and outcome["policy"]["other_outcomes"]:
            advice.setdefault(decision.recommendation(outcome), []).append(outcome)
    rules = [same[0] for same in advice.values()]
    if not rules:
        return None
    rows = [
        [
            other.caption + " (lower is better)" * other["lower_is_better"],
            *(_firm(decision.effect_on(_own(same, other), other)) for same in advice.values()),
        ]
        for other in study.outcomes
    ]
    header = [
        "Effect on",
        *(f"Decision for {listing((o.label for o in same), 2)}" for same in advice.values()),
    ]
    note = (
        "Each effect is against treating no one, averaged over everyone and before cost, in that "
        "outcome's own units and sign, with its adjusted interval."
    )
    return Table("What each decision does to every outcome", header, rows, note)


def _own(same: list[OutcomeView], other: OutcomeView) -> OutcomeView:
    """Of outcomes with one recommendation, `other` itself, so that its figure is the one above."""
    return other if other in same else same[0]
