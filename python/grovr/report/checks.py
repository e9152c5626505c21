"""What could undermine the effects, in plain words: loss, confounding, overlap and warnings."""

from grovr.core.files import Json
from grovr.display.phrases import (
    apart,
    arm_name,
    capital,
    count,
    interval,
    known,
    listing,
    number,
    percent,
    rough,
)
from grovr.report.view import OutcomeView, StudyView, sign, trusted

MUCH_MISSING, MANY_LEFT_OUT = 0.2, 0.05
# The usual line for a standardised difference.
NOTABLE = 0.1


def _for(study: StudyView, arm: str) -> str:
    return f" for {arm_name(arm)}" * study.several_arms


def missing(outcome: OutcomeView) -> int:
    return sum(arm["missing"] for arm in outcome["arms"].values())


def coverage(outcome: OutcomeView) -> str:
    """Whom the effect is about."""
    covers, lost = outcome["covers"], missing(outcome)
    covered = f"{covers['n']:,} of the {covers['enrolled']:,} enrolled"
    if covers["complete_cases"] and lost:
        return f"The effect covers only those whose outcome is known: {covered}."
    if covers["n"] == covers["enrolled"]:
        said = f"The effect covers all {covers['enrolled']:,} enrolled."
    else:
        left_out = (f"{rows:,} because {why}" for why, rows in covers["left_out"].items())
        said = f"The effect covers {covered}. It leaves out {listing(left_out)}."
    if covers["n"] > outcome["n"]:
        said += (
            f" For {covers['n'] - outcome['n']:,} of those covered the outcome is missing, and "
            "people like them stand in."
        )
    return said


def tipping(outcome: OutcomeView) -> list[str]:
    """How differently those lost would have had to fare to undo each finding."""
    said = []
    for name, arm in outcome["by_arm"].items():
        if not arm["if_lost"] or not sign(arm["ate"]):
            continue
        shifts = {who: x for who, x in arm["if_lost"]["tipping_sd"].items() if known(x)}
        if shifts:
            who, shift = min(shifts.items(), key=lambda item: abs(item[1]))
            group = arm_name(name) if outcome.study.several_arms else "the treated arm"
            fared = "worse" if (shift > 0) == outcome["lower_is_better"] else "better"
            said.append(
                f"The interval{_for(outcome.study, name)} would reach zero if those lost from "
                f"{group if who == 'arm' else 'the control arm'} had fared {rough(abs(shift))} "
                f"standard deviations {fared} than similar people who stayed."
            )
    return said


def confounding(outcome: OutcomeView) -> list[str]:
    """Each finding's E-value, beside that of the strongest confounder that was measured."""
    said = []
    for name, arm in outcome["by_arm"].items():
        found = arm["evalue"]
        if not (found["needed"] and known(found["limit"]) and sign(arm["ate"]) and trusted(arm)):
            continue
        said.append(
            f"A hidden confounder would need a strength of {apart(found['point'], 2, 1)} (its "
            f"E-value) to explain the effect{_for(outcome.study, name)} away, and of "
            f"{apart(found['limit'], 2, 1)} to bring its interval to zero."
        )
        if strongest := found["strongest_confounder"]:
            enough = ", so one as strong would be enough" * (strongest["evalue"] >= found["limit"])
            said.append(
                f"The strongest measured confounder, {strongest['covariate']}, has "
                f"{apart(strongest['evalue'], 2, 1)}{enough}."
            )
    return said


def reach(outcomes: list[OutcomeView]) -> list[str]:
    """Gains and totals are given for everyone, though the effect may not cover them all."""
    covers = min((outcome["covers"] for outcome in outcomes), key=lambda covers: covers["n"])
    if (share := covers["n"] / covers["enrolled"]) > 1 - MANY_LEFT_OUT:
        return []
    return [
        f"The gain could be measured for only {percent(share)} of those enrolled. It is taken to "
        "hold for the rest, which the study cannot show."
    ]


def frailties(study: StudyView, outcomes: list[OutcomeView]) -> list[str]:
    """Said beside a recommendation that rests on these outcomes."""
    named, said = len(study.outcomes) > 1, []
    rivalled: dict[str, list[str]] = {}
    for outcome in outcomes:
        for rival in {_rival(outcome, arm) for arm in outcome["by_arm"].values()} - {""}:
            rivalled.setdefault(rival, []).append(outcome.label)
        if (share := missing(outcome) / outcome["covers"]["enrolled"]) >= MUCH_MISSING:
            said.append(
                f"{outcome.label if named else 'The outcome'} is missing for {percent(share)}."
            )
    if supplied := [o.label for o in outcomes if o["kind"] == "own_scores"]:
        said.append(f"The scores for {listing(supplied, 4)} were supplied, and not checked here.")
    return said + [
        f"A hidden confounder as strong as {rival} would put the average effect"
        f"{f' on {listing(labels, 4)}' * named} in doubt."
        for rival, labels in sorted(rivalled.items())
    ]


def _rival(outcome: OutcomeView, arm: Json) -> str:
    """A measured confounder that is as strong as a hidden one would need to be, if there is one."""
    found, limit = arm["evalue"]["strongest_confounder"], arm["evalue"]["limit"]
    enough = found and known(limit) and found["evalue"] >= limit
    return str(found["covariate"]) if enough and outcome.helps(arm["ate"]) > 0 else ""


def balance(study: StudyView) -> str:
    rows = [row for row in study.results["balance"] if known(row["before"]) and known(row["after"])]
    if not rows:
        return ""
    before, after = (max(rows, key=lambda row: abs(row[when])) for when in ("before", "after"))
    over = sum(abs(row["after"]) > NOTABLE for row in rows)
    said = (
        f"The largest difference between arms is {apart(abs(before['before']), 2, NOTABLE)} "
        f"standard deviations before weighting ({study.trait(before)}), and "
        f"{apart(abs(after['after']), 2, NOTABLE)} after ({study.trait(after)}). After weighting, "
        f"{over or 'none'} of {count(len(rows), 'difference')} "
        f"{'exceed' if over > 1 else 'exceeds'} "
        f"the usual line of {NOTABLE}."
    )
    return said + " In a randomised trial such differences arise by chance." * study.randomised


def diagnostics(outcome: OutcomeView) -> list[str]:
    study, said = outcome.study, []
    for name, arm in outcome["by_arm"].items():
        overlap, lines = arm["overlap"], []
        low, high = (apart(overlap[end], 2, 0, 1) for end in ("min", "max"))
        lines.append(
            f"The {'known' if overlap['known'] else 'estimated'} chance of "
            f"{'this arm rather than the control' if study.several_arms else 'treatment'} "
            + (f"runs from about {low} to {high}." if low != high else f"is {low} for everyone.")
        )
        if arm["calibration"]:
            lines.append(
                f"The calibration test asks whether effects vary. {arm['calibration']['reading']}"
            )
        if used := list((arm["importance"] or {}).items())[:5]:
            named = listing(f"{study.label(column)} ({percent(share)})" for column, share in used)
            lines.append(
                f"The forest split most on {named}. It splits even when effects do not vary."
            )
        said += [f"{capital(arm_name(name))}. {' '.join(lines)}"] if study.several_arms else lines
    return said


def doubts(outcome: OutcomeView) -> list[str]:
    """An outcome's own warnings, and those that follow from its figures."""
    said = list(outcome["warnings"])
    arms = {} if outcome.is_overall else outcome["by_arm"]
    for name, arm in arms.items():
        which = _for(outcome.study, name)
        if arm["overlap"]["poor"]:
            said.append(f"Overlap is poor{which}: some kinds of people were nearly all in one arm.")
        if arm["adjustment"]["failed"]:
            said.append(f"Adjustment failed{which}, so nothing is recommended.")
        if arm["attrition"]["differs"]:
            said.append(
                f"The outcome is missing at different rates in the arms{which}: treated less "
                f"control is {interval(arm['attrition'], scale=100, unit=' points')}. "
                + (
                    "That may bias the effect."
                    if outcome["covers"]["complete_cases"]
                    else "The effect is corrected only for what the covariates explain of this."
                )
            )
    if arms and (share := missing(outcome) / outcome["covers"]["enrolled"]) >= MUCH_MISSING:
        fate = ", which are left out" * outcome["covers"]["complete_cases"]
        said.append(f"The outcome is missing for {percent(share)} of rows{fate}.")
    if outcome.policy and (tree := outcome.policy["tree"])["bound"] is not None:
        said.append(
            "The rule meets the caps but is not proved the best that does. On the training rows, "
            f"none gains over {number(outcome.scale * (tree['bound'] - tree['reward']))} more per "
            "person."
        )
    return said


def warnings_of(study: StudyView) -> list[str]:
    """Every warning once, with the outcomes that it concerns."""
    concerned: dict[str, list[str]] = {}
    in_groups = ["Some groups' figures are in doubt or withheld; see Fairness."]
    for outcome in study.decided:
        audit: Json | None = outcome["fairness"]
        for warning in doubts(outcome) + (in_groups if audit and audit["warnings"] else []):
            concerned.setdefault(warning, []).append(outcome.label)
    everywhere = len(study.decided)
    return list(study.results["warnings"]) + [
        f"{'Every outcome' if 1 < len(names) == everywhere else listing(names, 5)}: {warning}"
        for warning, names in concerned.items()
    ]
