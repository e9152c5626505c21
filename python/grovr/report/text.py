"""A study's findings for a terminal."""

from collections.abc import Iterator

from grovr.core.files import Json
from grovr.display.phrases import confidence, instruction, interval, number
from grovr.fairness.text import aligned, wrap
from grovr.report import findings


def _lines(results: Json) -> Iterator[str]:
    outcomes, level = results["outcomes"], results["adjusted_level"]
    yield wrap(findings.design(results))
    yield from map(wrap, findings.headline(results))
    if outcomes:
        rows = [
            [
                name,
                interval(outcome["ate"], "adjusted"),
                "{} ({})".format(*(number(outcome["evalue"][k], 2) for k in ("point", "limit"))),
                findings.verdict(outcome),
            ]
            for name, outcome in outcomes.items()
        ]
        header = ["Outcome", f"Effect ({confidence(level)} interval)", "E-value (limit)", "Verdict"]
        yield from ["", *aligned([header, *rows], indent=0)]
    unruled: dict[str, list[str]] = {}
    for name, outcome in outcomes.items():
        if not (policy := outcome["policy"]) and not outcome["overlap"]["poor"]:
            unruled.setdefault(outcome["no_policy"], []).append(name)
            continue
        yield from ["", f"{name}: {findings.verdict(outcome)}"]
        said = [findings.recommendation(outcome), *findings.grounds(outcome)]
        if outcome["overlap"]["poor"]:
            said.insert(0, findings.effect(name, outcome, level))
        if policy and policy["verdict"] != "target" and findings.has_splits(policy):
            said.append(f"That rule, which is not recommended: {instruction(policy['rule'])}")
        yield from (
            wrap(sentence, 2) for sentence in [*said, *findings.equity(outcome)] if sentence
        )
    for reason, names in unruled.items():
        yield from ["", wrap(f"{', '.join(names)}: No rule"), wrap(reason, 2)]
    for name, message in results["failures"].items():
        yield from ["", f"{name}: Failed", wrap(message, 2)]
    yield from ["", wrap(findings.premise(results))]
    if any(outcome["policy"] for outcome in outcomes.values()):
        yield wrap(findings.NOT_CAUSES)


def summary(results: Json) -> str:
    """The effects, verdicts and rules in plain words. Warnings are left to the caller."""
    return "\n".join(_lines(results))
