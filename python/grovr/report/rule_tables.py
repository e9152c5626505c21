"""The formatted tables of a rule: its leaves, its gains, and what else it does."""

from grovr.core.files import Json
from grovr.display.phrases import (
    ABSENT,
    arm_name,
    confidence,
    interval,
    listing,
    number,
    parts,
    percent,
    points,
)
from grovr.display.table import Table
from grovr.policy.plots import distinct_points
from grovr.report import advice, decision, evidence
from grovr.report.view import OutcomeView, StudyView, firm, widest
from grovr.rules.sentences import describe_leaf

MOST_ARMS = 3


def decisions(study: StudyView) -> Table | None:
    rows = []
    for outcome in study.decided:
        verdict = decision.verdict_name(study, outcome.verdict)
        row = [outcome.label, verdict, outcome.recommendation or ABSENT]
        if money := outcome.worth_of_advice:
            limits = parts(money["gain"], widest(money["gain"]))[1]
            row += [advice.who(outcome).figure, f"{advice.gain(outcome).figure} ({limits})"]
            row.append(advice.cost(outcome).figure)
        rows.append(row + [ABSENT] * (6 - len(row)))
    header = ["Outcome", "Verdict", "Recommendation", "Treated", "Gain per person", "Cost"]
    note = "A gain is over treating no one, averaged over everyone, with its adjusted interval."
    return Table("Decisions", header, rows, note, len(header)) if rows else None


def leaves(outcome: OutcomeView) -> Table | None:
    if not outcome.policy:
        return None
    study, found = outcome.study, outcome.policy["leaves"]
    ordered = outcome.policy["budget"] is not None and outcome.policy["rivals"] != []
    # With many arms, a leaf shows only its own, or the best-looking where it gives none.
    shown = {arm: f" of {arm_name(arm)}" * study.several_arms for arm in study.arms[1:]}
    shown = shown if len(shown) <= MOST_ARMS else {"": " of its arm"}
    rows = [
        [
            leaf["condition"],
            describe_leaf(end, outcome.tree.actions),
            *[str(leaf["priority"] or ABSENT)] * ordered,
            percent(leaf["share"]),
            number(leaf["n"], 0),
            *(interval(leaf["effects"][arm] if arm else leaf["effect"]) for arm in shown),
        ]
        for leaf, end in zip(found, outcome.tree.ends, strict=True)
    ]
    marked = ", in-sample" * any(leaf["in_sample"] for leaf in found)
    benefits = [f"Net benefit{whose}{marked}" for whose in shown.values()]
    header = ["Who", "Action", *["Priority"] * ordered, "Share", "Rows", *benefits]
    note = (
        f"Shares are of people{study.weighting}. Benefits are {outcome.in_units}, with 95% "
        f"intervals, and positive is good. {evidence.leaves(outcome)}"
    )
    return Table("The rule, leaf by leaf", header, rows, note, 2)


def gains(outcome: OutcomeView) -> Table | None:
    if not (policy := outcome.policy):
        return None
    rows = [[each.name.capitalize(), firm(each.gain)] for each in decision.comparisons(policy)]
    if outcome.study.several_arms:
        rows.append(["Each allocation that does not target"])
        rows += [[rival["rule"], firm(rival["gain"])] for rival in policy["rivals"][1:]]
    header = ["Compared with", f"Gain per person ({confidence(policy['level'])} interval)"]
    note = f"Gains are {outcome.in_units}, averaged over everyone, and positive is good."
    return Table(
        "What the rule gains", header, rows, note + " Any cost is taken off." * outcome.costs
    )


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
    note = f"Gains are {outcome.in_units}. A rule picked from here needs new data to be judged on."
    return Table(f"The rule at each {'cap on the gap' if gap else 'budget'}", header, rows, note, 2)


def across_outcomes(study: StudyView) -> Table | None:
    """A row for each outcome, and a column for each recommendation that treats anyone."""
    found = [
        each.outcomes
        for each in advice.advice(study)
        if each.first.worth_of_advice and each.first["policy"]["other_outcomes"]
    ]
    if not found:
        return None
    rows = [
        [
            other.caption + " (lower is better)" * other["lower_is_better"],
            # An outcome's own figure is the one that is printed beside its recommendation.
            *(
                firm(decision.effect_on(other if other in same else same[0], other))
                for same in found
            ),
        ]
        for other in study.outcomes
    ]
    named = (
        "the outcomes together" if same[0].is_overall else listing((o.label for o in same), 2)
        for same in found
    )
    header = ["Effect on", *(f"Decision for {names}" for names in named)]
    note = (
        "Each effect is against treating no one, averaged over everyone and before cost, in that "
        "outcome's own units and sign, with its adjusted interval."
    )
    return Table("What each decision does to every outcome", header, rows, note)
