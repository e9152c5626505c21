"""The audit laid out for a terminal."""

import textwrap
from collections.abc import Iterator

from grovr.core.files import Json
from grovr.display.phrases import count, instruction, interval, percent, points
from grovr.fairness.wording import CAUTION, QUESTIONS, closing_cost

WIDTH = 100


def wrap(sentence: str, indent: int = 0) -> str:
    margin = " " * indent
    return textwrap.fill(sentence, WIDTH, initial_indent=margin, subsequent_indent=margin + "  ")


def aligned(rows: list[list[str]], indent: int = 2) -> Iterator[str]:
    """A table whose first column is text and whose others are figures."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *rest in rows:
        cells = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        yield "  ".join([" " * indent + first.ljust(widths[0]), *cells]).rstrip()


def _shares(group: Json) -> Json:
    """The share treated, or the share given each of several treatments."""
    return dict([*group.get("share_arms", {}).items()][1:]) or {"treated": group["share_treated"]}


def _attribute_lines(attribute: Json) -> Iterator[str]:
    yield f"\n{attribute['name']}"
    rows = [
        [
            group["group"] + " *" * bool(group["flags"]),
            f"{group['n']:,}",
            *(percent(share["estimate"]) for share in _shares(group).values()),
            *(interval(group[figure]) for figure in ("gain", "forgone")),
        ]
        for group in attribute["groups"]
    ]
    if rows:
        header = ["group", "rows", *_shares(attribute["groups"][0]), "gain", "gain forgone"]
        yield from aligned([header, *rows])
    for question, sentences in attribute["findings"].items():
        if sentences:
            yield f"  {QUESTIONS[question]}"
            yield from (wrap(sentence, 4) for sentence in sentences)


def audit_text(audit: Json) -> str:
    lines = [line for attribute in audit["attributes"] for line in _attribute_lines(attribute)]
    lines += ["", QUESTIONS["contest"], *(wrap(sentence, 2) for sentence in audit["contest"])]
    if audit["warnings"]:
        lines += ["", "Doubts (*)", *(wrap(sentence, 2) for sentence in audit["warnings"])]
    return "\n".join([*lines, "", wrap(CAUTION)])


def frontier_text(frontier: Json) -> str:
    lines = [f"What would closing the gap by {frontier['attribute']} cost?"]
    lines.append(wrap(closing_cost(frontier), 2))
    *capped, _ = frontier["points"]
    for point in capped:
        cap = "No cap" if point["cap"] >= 1 else f"Cap of {points(point['cap'])} points"
        figures = f"gap {points(point['gap'])}, change in gain {interval(point['change'])}"
        rule = point.get("instruction") or instruction(point["rule"])
        lines.append(wrap(f"{cap}: {figures}. {rule}", 4))
    if withheld := frontier.get("withheld"):
        alike = f"{count(withheld, 'cap')} left out: the rule is all but the same as another here."
        lines.append(wrap(alike, 4))
    return "\n".join(lines)
