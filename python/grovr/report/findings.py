"""The average effects in plain words. The page and the terminal share these sentences."""

from grovr.core.files import Json
from grovr.display.phrases import (
    arm_name,
    capital,
    count,
    interval,
    listing,
    p_value,
    percent,
    precision,
    rough,
    scaled,
)
from grovr.report.checks import warnings_of
from grovr.report.view import OutcomeView, StudyView, sign, trusted

LONGEST_LIST = 90
NOT_NONE = "That does not show that there is none."


def design(study: StudyView) -> str:
    data, treatment = study.data, study.label(study.spec["treatment"])
    clusters = f" in {count(data['clusters'], 'cluster')}" if study.spec["cluster"] else ""
    control, *others = study.arms
    rows, levels = data["arm_rows"], data["arms"]
    if study.several_arms:
        given = listing(f"{rows[arm]:,} in {arm_name(arm)}" for arm in others)
        arms = f"{given}, against {rows[control]:,} in {arm_name(control)} (the control)"
    else:
        arms = (
            f"{rows[others[0]]:,} treated ({treatment} = {levels[others[0]]}) and "
            f"{rows[control]:,} controls ({treatment} = {levels[control]})"
        )
    equal = " Each cluster counts equally, whatever its size, in every mean and share."
    said = f"{count(data['rows_used'], 'row')}{clusters}: {arms}."
    return said + equal * bool(study.spec["equalize_cluster_weights"])


def setting(study: StudyView) -> str:
    """What every decision rests on, in a line."""
    data = study.data
    clusters = f" in {count(data['clusters'], 'cluster')}" if study.spec["cluster"] else ""
    return f"A study of {data['rows_used']:,} people{clusters}. {premise(study)}"


def some(study: StudyView, labels: list[str]) -> str:
    if len(labels) == 1 or len(listing(labels)) <= LONGEST_LIST:
        return listing(labels)
    return f"{len(labels)} of the {study.results['family_size']} outcomes"


def subject(study: StudyView, arm: str) -> str:
    """What has the effect, in the middle of a sentence."""
    name = arm_name(arm) if study.several_arms else "treatment"
    return f"the offer of {name}" if study.spec["received"] else name


def headline(study: StudyView) -> list[str]:
    """Which outcomes each arm improves and worsens, and of which nothing can be said."""
    arms_that: dict[tuple[str, str], list[str]] = {}
    claimed = set()
    for way, verb in ((1, "improve"), (-1, "worsen")):
        for arm in study.arms[1:]:
            sound = (o for o in study.outcomes if trusted(o["by_arm"][arm]))
            if found := [o for o in sound if o.helps(o["by_arm"][arm]["ate"]) == way]:
                labels = some(study, [outcome.label for outcome in found])
                arms_that.setdefault((verb, labels), []).append(subject(study, arm))
                claimed.update(found)
    said = [
        f"On average, {listing(arms)} {verb}{'s' * (len(arms) == 1)} {labels}."
        for (verb, labels), arms in arms_that.items()
    ]
    rest: dict[str, list[str]] = {}
    for outcome in study.outcomes:
        arms = outcome["by_arm"].values()
        if any(map(trusted, arms)) and (doubted := outcome.doubted):
            named = listing(map(arm_name, doubted), word="or").replace("{", "{{").replace("}", "}}")
            claim = f"The control cannot be compared with {named} on {{}}."
        elif any(arm["overlap"]["poor"] for arm in arms):
            claim = "The arms overlap too little to support an average effect on {}."
        elif not all(map(trusted, arms)):
            claim = "Adjustment failed for {}: the arms still differ enough to move the estimate."
        elif outcome not in claimed:
            claim = "No average effect is established for {}."
        else:
            continue
        rest.setdefault(claim, []).append(outcome.label)
    if failures := study.results["failures"]:
        rest["The analysis failed for {}."] = list(map(study.label, failures))
    return said + [claim.format(some(study, labels)) for claim, labels in rest.items()]


def premise(study: StudyView) -> str:
    if study.spec["strata"]:
        return (
            f"Treatment was declared to be randomised within {study.label(study.spec['strata'])}."
        )
    if study.randomised:
        return "The chance of treatment was given as known, as in a randomised trial."
    return (
        "The chance of treatment was estimated. Unless treatment was randomised, these are causal "
        "effects only if the covariates account for all confounding."
    )


def effects(outcome: OutcomeView) -> list[str]:
    """Each arm's average effect, and its effect on compliers."""
    arms = outcome["by_arm"]
    unsure = [name for name, arm in arms.items() if trusted(arm) and not sign(arm["ate"])]
    said = [
        sentence
        for name, arm in arms.items()
        if name not in unsure or len(unsure) == 1
        for sentence in (_effect(outcome, name, arm), _compliers(outcome, arm))
        if sentence
    ]
    if len(unsure) > 1:
        named = listing((arm_name(name) for name in unsure), word="or")
        said.append(f"No average effect is established for {named}. {NOT_NONE}")
    if 0 < len(doubted := outcome.doubted) < len(arms):
        named = listing(map(arm_name, doubted))
        said.append(f"For a decision among the other arms, run the study without {named}.")
    return said + ["Lower is better."] * outcome["lower_is_better"]


def _effect(outcome: OutcomeView, name: str, arm: Json) -> str:
    study, ate = outcome.study, arm["ate"]
    way, estimate, cause = sign(ate), outcome.amount(ate, study.level), subject(study, name)
    if arm["overlap"]["poor"]:
        return (
            f"Overlap is too poor to trust the average effect of {cause}, {estimate}. Weighted to "
            "the rows that could have had either arm, it is "
            f"{outcome.amount(arm['overlap']['ate'])}."
        )
    if arm["adjustment"]["failed"]:
        return (
            f"Adjustment failed, so do not rely on the estimate for {cause}, {estimate}. The "
            "covariates still predict treatment, by enough to bias it by about "
            f"{outcome.amount(arm['adjustment']['bias'])}."
        )
    if not way:
        return f"The average effect of {cause} is {estimate}, which may be zero. {NOT_NONE}"
    size = f", or {rough(abs(arm['ate_sd']['estimate']))} standard deviations"
    if (outcome.ends or outcome["kind"] == "binary") and outcome["arm_means"]:
        means = (outcome.mean(each, precision(ate)) for each in (study.arms[0], name))
        size = ", from {} to {}".format(*means)
    if arm["risk_ratio"]:
        size += f": a ratio of {interval(arm['risk_ratio'], 'adjusted', null=1)}"
    # "Lowers by" takes a positive amount, so the interval is turned with it.
    return (
        f"{capital(cause)} {'raises' if way > 0 else 'lowers'} {outcome.label} by "
        f"{outcome.amount(scaled(ate, way), study.level)}{size}."
    )


def _compliers(outcome: OutcomeView, arm: Json) -> str | None:
    if not (found := arm["compliers"]) or not trusted(arm):
        return None
    if found["weak"]:
        change = interval(arm["complied"], scale=100, unit=" percentage points")
        return (
            f"It changed take-up by {change}, too little to put limits on the effect on compliers."
        )
    return (
        f"Of those offered it, {percent(arm['complied']['estimate'])} took it up because of the "
        f"offer. Among these compliers the effect is {outcome.amount(found)}."
    )


def design_note(outcome: OutcomeView) -> str | None:
    """What the outcome is, where it is more than a measurement."""
    study, kind = outcome.study, outcome["kind"]
    if kind == "change":
        return f"The outcome is the change since {study.label(study.spec['before'][outcome.name])}."
    if kind == "own_scores":
        return "These figures rest on scores that you supplied, which grovr cannot check."
    if kind not in ("restricted_mean", "survival_chance"):
        return None
    event = study.label(study.spec["event"][outcome.name])
    what = (
        "the mean time without the event up to"
        if kind == "restricted_mean"
        else "the chance of no event by"
    )
    return (
        f"This is a censored time, whose event is {event}. The outcome is {what} the horizon, "
        "corrected for those whose follow-up ended sooner."
    )


def subgroups(outcome: OutcomeView) -> list[str]:
    """For each prespecified column, whether its groups' effects differ."""
    alpha, said = outcome.study.spec["alpha"], []
    tested: dict[bool, list[str]] = {True: [], False: []}
    for column, found in (outcome["subgroups"] or {}).items():
        name, p = outcome.study.label(column), found["p_adjusted"]
        if p is None:
            said.append(f"Too few groups of {name} can be shown for a comparison.")
            continue
        shown = p_value(p, alpha)
        test = f"{shown[0]} {shown[1:]}" if shown[0] in "<>" else f"= {shown}"
        tested[p < alpha].append(f"{name} (p {test})")
    differs = f"The effect differs by {listing(tested[True])}."
    alike = f"The effect is not shown to differ by {listing(tested[False], word='or')}."
    return [differs] * bool(tested[True]) + [alike] * bool(tested[False]) + said


def cautions(results: Json) -> list[str]:
    """Every warning once, with the outcomes that it concerns."""
    return warnings_of(StudyView(results))


def certified(search: Json) -> str:
    """The modifiers that NEXIS certified, by their titles."""
    return listing(m["title"] for m in search["modifiers"] if m["name"] in search["certified"])
