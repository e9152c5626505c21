"""A study's findings for a terminal."""

from collections.abc import Iterator

from grovr.core.files import Json
from grovr.display.phrases import apart, arm_name, confidence, listing
from grovr.fairness.text import aligned, wrap
from grovr.report import checks, decision, findings
from grovr.report.advice import Advice, advice, overview, who
from grovr.report.representation import describe
from grovr.report.view import OutcomeView, StudyView, firm, trusted


def _effects(study: StudyView) -> Iterator[str]:
    rows = []
    for outcome in study.outcomes:
        rows += [[outcome.caption, "", ""]] * study.several_arms
        for name, arm in outcome["by_arm"].items():
            evalues = (apart(arm["evalue"][key], 2, 1) for key in ("point", "limit"))
            row = f"  {arm_name(name)}" if study.several_arms else outcome.caption
            row += " (not reliable)" * (not trusted(arm))
            rows.append([row, firm(arm["ate"]), "{} ({})".format(*evalues)])
    header = ["Outcome", f"Effect ({confidence(study.level)} interval)", "E-value (limit)"]
    kept = 3 if study.needs_evalues else 2
    return aligned([row[:kept] for row in (header, *rows)], indent=0)


def _beside_effects(outcome: OutcomeView) -> list[str]:
    """What the table of effects cannot show."""
    unusual = not outcome.sound or any(arm["compliers"] for arm in outcome["by_arm"].values())
    lost = outcome["covers"]["enrolled"] > outcome["n"]
    said = [*findings.effects(outcome) * unusual, *[checks.coverage(outcome)] * lost]
    return said + findings.subgroups(outcome)


def _advised(each: Advice, *, brief: bool) -> Iterator[str]:
    first = each.first
    if (said := first.recommendation or "") != f"{decision.VERDICTS[first.verdict]}.":
        yield said
    if brief and each.facts:
        gains = (f"{o.amount(o.worth_of_advice['gain'])} in {o.label}" for o in each.outcomes)
        chosen = f"{who(first).figure} would be {first.study.treated}"
        yield f"{chosen}, for a gain per person of {listing(gains, 4)}."
    else:
        for question, answers in each.facts.items():
            for figure, detail, about in answers:
                asked = question + f" in {about}" * bool(about)
                yield f"{asked}: {figure}. {detail}".strip() if figure else detail
        alone = first.verdict == "target" and len(each.outcomes) == 1
        yield " ".join(each.reasons + decision.grounds(first) * alone)
        yield from each.simpler
    yield from each.cautions


def _unadvised(outcome: OutcomeView) -> Iterator[str]:
    said = [decision.reason(outcome), *decision.for_everyone(outcome), *decision.grounds(outcome)]
    yield " ".join(said)
    if outcome.policy and outcome.tree.depth:
        yield f"That rule, which is not recommended: {outcome.instruction}"


def _decisions(study: StudyView) -> Iterator[tuple[list[str], str, list[str]]]:
    """Each block's outcomes, verdict and sentences. Outcomes alike are said together."""
    for each in advice(study):
        brief = study.decided_together and not each.first.is_overall
        verdict = decision.verdict_name(study, each.first.verdict)
        yield [o.label for o in each.outcomes], verdict, list(_advised(each, brief=brief))
    said: dict[tuple[str, ...], list[str]] = {}
    for outcome in study.decided:
        if not outcome.recommendation:
            words = (decision.VERDICTS[outcome.verdict], *_unadvised(outcome))
            said.setdefault(words, []).append(outcome.label)
    for name, message in study.results["failures"].items():
        said.setdefault(("Failed", message), []).append(study.label(name))
    for (verdict, *sentences), labels in said.items():
        yield labels, verdict, sentences


def _lines(study: StudyView) -> Iterator[str]:
    yield from map(wrap, filter(None, [study.spec["title"], findings.design(study)]))
    yield wrap(" ".join(findings.headline(study)))
    if study.outcomes:
        yield from ["", *_effects(study)]
    if notes := [(o.label, said) for o in study.outcomes if (said := _beside_effects(o))]:
        yield from ["", *(wrap(f"{label}: {' '.join(said)}") for label, said in notes)]
    if fit_together := overview(study):
        yield from ["", wrap(fit_together)]
    for labels, verdict, sentences in _decisions(study):
        yield from ["", wrap(f"{listing(labels)}: {verdict}"), *(wrap(s, 2) for s in sentences)]
    if study.results.get("representation"):
        yield from ["", *map(wrap, describe(study.results).splitlines())]
    yield from ["", wrap(findings.premise(study))]
    if any(outcome.verdict == "target" for outcome in study.decided):
        yield wrap(decision.NOT_CAUSES)


def summary(results: Json) -> str:
    """The effects and decisions in plain words. Warnings are left to the caller."""
    return "\n".join(_lines(StudyView(results)))
