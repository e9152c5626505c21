"""How a rule was judged, in plain words: its validation, depth, stability and ranking."""

from grovr.display.phrases import (
    apart,
    direction,
    interval,
    known,
    number,
    percent,
    rough,
    with_unit,
)
from grovr.report.view import OutcomeView


def rotated(outcome: OutcomeView) -> bool:
    return bool(outcome["policy"]["protocol"] == "rotated")


def validation(outcome: OutcomeView) -> str:
    """Which rule the intervals are about."""
    policy = outcome["policy"]
    if not rotated(outcome):
        return (
            f"This rule was learnt on {policy['n_train']:,} rows and judged on "
            f"{policy['n_test']:,} others, so the intervals are for this very rule."
        )
    return (
        f"The printed rule was learnt from all {policy['n_train']:,} rows, so none is left to test "
        f"it on. Instead, {policy['stability']['refits']} rules were learnt in the same way from "
        "parts of the data, and each was judged on people whom it had not seen. The gains and "
        "their intervals are for those judged rules. They learnt from fewer people, so the figures "
        "tend to understate the printed rule's gain."
    )


def units(outcome: OutcomeView) -> str:
    turned = ", turned so that positive is good" * outcome["lower_is_better"]
    return (
        f"Benefits and gains are {outcome.in_units}{turned}{', net of cost' * outcome.costs}. "
        "A gain is averaged over everyone, treated or not."
    )


def leaves(outcome: OutcomeView) -> str:
    if any(leaf["in_sample"] for leaf in outcome["policy"]["leaves"]):
        return (
            "A leaf's net benefit is in-sample: it comes from the rows that chose the leaves, and "
            "so overstates how much they differ."
        )
    return "Each leaf's share and net benefit are those of the held-out rows."


def depth_choice(outcome: OutcomeView) -> str:
    depths = outcome["policy"]["depths"]
    if outcome.study.spec["depth"]:
        return f"Depth {outcome.study.spec['depth']} was set in advance."
    if "reading" in depths:
        return str(depths["reading"])
    chosen = f"depth {depths['chosen']}" if depths["chosen"] else "no split"
    said = (
        f"The learner chose {chosen}: each level had to add "
        f"{with_unit(rough(depths['threshold']), outcome.unit)} on the rows that it learnt from."
    )
    if depths["difference"]:
        said += f" When judged, depth 2 gains {outcome.amount(depths['difference'])} over depth 1."
    return said


def stability(outcome: OutcomeView) -> str:
    found = outcome["policy"]["stability"]
    required, gain = found["required"], found["gain"]
    others = "judged rules" if rotated(outcome) else "refits on other splits"
    said = (
        f"The rule is {'stable' if found['stable'] else 'unstable'}. The median of "
        f"{found['refits']:,} {others} agrees with it at "
        f"{apart(found['agreement']['p50'], 2, required)}, where 0 is chance, 1 is the same people "
        f"treated and {number(required, 1)} is required."
    )
    if gain:
        most = with_unit(rough(gain["p95"]), outcome.unit)
        said += f" Nine in ten of them gain {rough(gain['p05'])} to {most}."
    return said


def ranking(outcome: OutcomeView) -> list[str]:
    """The price of a readable rule."""
    found = outcome["ranking"]
    whose = "Your own" if found.get("source") == "given" else "A forest's"
    autoc = interval(found["autoc"])
    said = [
        f"{whose} ranking finds people who benefit more than others: its AUTOC is {autoc}."
        if direction(found["autoc"]) > 0
        else f"{whose} ranking is not shown to find who benefits more: its AUTOC is {autoc}."
    ]
    priced = found.get("same") == "budget"
    if outcome.study.several_arms:
        given = ", and gives them that" * (not priced)
        said.append(f"It ranks each person by the arm predicted to help them most{given}.")
    if not (priced or 0 < found["share"] < 1):
        who = "everyone" if found["share"] > 0 else "no one"
        return [*said, f"The rule treats {who}, so there is no top share to compare with it."]
    if not known(found["difference"]["estimate"]):
        return [*said, "It differs from the rule for too few people to show a comparison."]
    how, over = f"Treating its top {percent(found['share'])}", "random allocation"
    if priced:
        how, over = "Spending the budget where it predicts most for the money", "treating no one"
    said.append(
        f"{how} gains {outcome.amount(found['ranking_gain'])} over {over}, and on the same rows "
        f"the rule gains {outcome.amount(found['rule_gain'])}."
    )
    if outcome.study.spec["max_gap"] is not None:
        said.append("Only the rule is held to the cap on the gap.")
    if known(share := found["recovered"]):
        amount = "all" if share >= 1 else "none" if share <= 0 else percent(share)
        said.append(f"So the rule recovers {amount} of the ranking's estimated gain.")
    clear = {1: "in the ranking's favour", -1: "in the rule's favour", 0: "which may be zero"}
    difference = found["difference"]
    if difference["estimate"] == difference["std_err"] == 0:
        return [*said, "The two treat the same people."]
    return [*said, f"The difference is {interval(difference)}, {clear[direction(difference)]}."]
