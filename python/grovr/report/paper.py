"""The tables for a paper, each of which covers the whole study."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.display.phrases import ABSENT, listing
from grovr.display.table import Table
from grovr.report import audit_tables, effect_tables, money_tables, rule_tables
from grovr.report.view import OutcomeView, StudyView


def _stacked(
    build: Callable[[OutcomeView], Table | None], study: StudyView, *, rules: bool = True
) -> Table | None:
    """Each outcome's rows under its name, in the columns that any of them has."""
    parts = {o: part for o in (study.decided if rules else study.outcomes) if (part := build(o))}
    if not parts:
        return None
    header = list(dict.fromkeys(name for part in parts.values() for name in part.header))
    rows: list[list[str]] = []
    for outcome, part in parts.items():
        net = ", net of cost" * (outcome.costs and build in OF_THE_TREE)
        unproven = build in OF_THE_TREE and outcome.verdict != "target"
        rows.append([outcome.caption + net + " (this rule is not recommended)" * unproven])
        for row in part.rows:
            cells = dict(zip(part.header, row, strict=False))
            rows.append([cells.get(name, ABSENT) for name in header] if row[1:] else list(row))
    notes = (part.note.replace(o.in_units, "in each outcome's units") for o, part in parts.items())
    note = " ".join(dict.fromkeys(s for text in notes for s in re.split(r"(?<=\.) ", text)))
    return replace(next(iter(parts.values())), header=header, rows=rows, note=note)


OF_THE_TREE = (rule_tables.leaves, rule_tables.gains, audit_tables.fairness)
TABLES: dict[str, Callable[[StudyView], Table | None]] = {
    "baseline": effect_tables.baseline,
    "effects": effect_tables.effects,
    "confounding": effect_tables.confounding,
    "compliers": effect_tables.compliers,
    "subgroups": partial(_stacked, effect_tables.subgroups, rules=False),
    "missing": partial(_stacked, effect_tables.if_lost, rules=False),
    "decisions": rule_tables.decisions,
    "rule": partial(_stacked, rule_tables.leaves),
    "gains": partial(_stacked, rule_tables.gains),
    "other_outcomes": rule_tables.across_outcomes,
    "money": partial(_stacked, money_tables.money),
    "totals": partial(_stacked, money_tables.totals),
    "prices": partial(_stacked, money_tables.prices),
    "fairness": partial(_stacked, audit_tables.fairness),
}


def paper_tables(study: StudyView) -> dict[str, Table]:
    """Those that this study has."""
    return {name: found for name, build in TABLES.items() if (found := build(study))}


def table(results: Json, name: str = "effects") -> Table:
    """A formatted table, such as "baseline", "effects", "subgroups", "rule" or "fairness".

    It shows itself in a notebook, and `save` writes it for Word, LaTeX, Markdown or Excel.
    """
    return tables(results, [name])[name]


def tables(results: Json, names: Sequence[str] = ()) -> dict[str, Table]:
    """The tables with these names, or all that the study has."""
    found = paper_tables(StudyView(plain(results)))
    if absent := [name for name in names if name not in found]:
        raise InputError(
            f"This study has no table {absent[0]!r}. It has {listing(map(repr, found))}."
        )
    return {name: found[name] for name in names or found}
