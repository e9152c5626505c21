"""A study's findings for a terminal."""

from collections.abc import Iterator

from grovr.core.files import Json
from grovr.display.phrases import ABSENT, apart, confidence, interval
from grovr.fairness.text import aligned, wrap
from grovr.report import checks, decision, findings
from grovr.report.representation import describe
from grovr.report.view import OutcomeView, StudyView, trusted


def _effects(study: StudyView) -> Iterator[str]:
    rows = [
        [
            outcome.caption + f", '{name}'" * study.several_arms,
            interval(arm["ate"], "adjusted"),
            "{} ({})".format(*(apart(found[key], 2, 1) for key in ("point", "limit")))
            if (found := arm["evalue"])["needed"]
            else ABSENT,
        ]
        for outcome in study.outcomes
        for name, arm in outcome["by_arm"].items()
    ]
    header = ["Outcome", f"Effect ({confidence(study.level)} interval)", "E-value (limit)"]
    kept = 3 if any(row[2] != ABSENT for row in rows) else 2
    return aligned([row[:kept] for row in (header, *rows)], indent=0)


def _decision(outcome: OutcomeView) -> Iterator[str]:
    if advice := decision.recommendation(outcome):
        yield advice
    for fact in decision.facts(outcome):
        yield f"{fact.question}: {fact.answer}. {fact.detail}".strip()
    yield " ".join([decision.reason(outcome), *decision.grounds(outcome)])
    if outcome.policy and outcome.verdict != "target" and outcome.tree.depth:
        yield f"That rule, which is not recommended: {outcome.instruction}"
    yield from decision.warnings(outcome)
    if not outcome.is_overall:
        unusual = any(not trusted(arm) or arm["compliers"] for arm in outcome["by_arm"].values())
        yield from findings.effects(outcome) if unusual else ()
        yield from findings.subgroups(outcome)
        if outcome["covers"]["n"] < outcome["covers"]["enrolled"]:
            yield checks.coverage(outcome)


def _lines(study: StudyView) -> Iterator[str]:
    yield from map(wrap, filter(None, [study.spec["title"], findings.design(study)]))
    yield wrap(" ".join(findings.headline(study)))
    if study.outcomes:
        yield from ["", *_effects(study)]
    if overview := decision.overview(study):
        yield from ["", wrap(overview)]
    # Outcomes of which the same is said are said together.
    said: dict[tuple[str, ...], list[str]] = {}
    for outcome in study.decided:
        words = (decision.VERDICTS[outcome.verdict], *_decision(outcome))
        said.setdefault(words, []).append(outcome.label)
    for name, message in study.results["failures"].items():
        said.setdefault(("Failed", message), []).append(study.label(name))
    for (verdict, *sentences), labels in said.items():
        yield from ["", wrap(f"{', '.join(labels)}: {verdict}"), *(wrap(s, 2) for s in sentences)]
    if study.results.get("representation"):
        yield from ["", *map(wrap, describe(study.results).splitlines())]
    yield from ["", wrap(findings.premise(study))]
    if any(outcome.verdict == "target" for outcome in study.decided):
        yield wrap(decision.NOT_CAUSES)


def summary(results: Json) -> str:
    """The effects and decisions in plain words. Warnings are left to the caller."""
    return "\n".join(_lines(StudyView(results)))
