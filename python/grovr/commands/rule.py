"""A saved rule and a file of people: what `grovr apply` and `grovr explain` do."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import pandas as pd

from grovr.commands.functions import open_model
from grovr.commands.given import values_in
from grovr.core.columns import find, listing, matches, select
from grovr.core.errors import InputError
from grovr.core.files import Json, refuse_to_overwrite
from grovr.core.levels import level_name
from grovr.core.options import columns_in
from grovr.data.arms import ByArm
from grovr.data.read import RawTable, Reading, one_record, open_table
from grovr.represent.names import DERIVED
from grovr.represent.opening import load_rule
from grovr.rules.apply import Assignment
from grovr.rules.explain import Explanation
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from grovr.represent.scoring import ChainRule


def open_rule(rule: str, out: str | None = None, *, unrecommended: bool = False) -> PolicyTree:
    """The rule in a file, or the only one in a study folder."""
    if Path(rule).is_dir():
        saved = sorted(Path(rule).glob("rules/*.json"))
        if len(saved) != 1:
            held = f"Name one of its rules: {listing(saved)}." if saved else "It holds no rule."
            raise InputError(f"'{rule}' is a folder. {held}")
        rule = str(saved[0])
    if out is not None:
        refuse_to_overwrite(out, rule)
    return load_rule(rule, unrecommended=unrecommended)


def _of_chain(rule: PolicyTree) -> "TypeGuard[ChainRule]":
    return hasattr(rule, "reader")  # Importing the class would slow every other rule down.


def with_observations(rule: PolicyTree, options: Json) -> PolicyTree:
    """The rule with the new rows' pictures or embeddings, whose options leave `options`."""
    given = {n: options.pop(n) for n in ("images", "embeddings", "key", "model", "function")}
    if not any(given.values()):
        return rule
    if not _of_chain(rule):
        if not any(map(DERIVED.fullmatch, rule.variables)):
            return rule  # A chain's rule may turn out to need no observations.
        raise InputError("To read observations, a rule must lie in its own study's folder.")
    inputs = {"embeddings": given["embeddings"], "key": given["key"], "model": open_model(given)}
    return rule.given(observations=given["images"], **inputs)


def _needs(rule: PolicyTree, names: Iterable[str] = ()) -> list[str]:
    """The rule's columns that a table with these `names` must hold."""
    derived = rule.reader.lacking(rule.variables, list(names)) if _of_chain(rule) else []
    return [name for name in rule.variables if name not in derived]


def rule_columns(rule: PolicyTree, table: RawTable) -> pd.DataFrame:
    """The columns of a file that a rule reads, typed as the rule needs and named as it does."""
    typed = table.typed_for(rule.encoding, only=set(_needs(rule, table.names)))
    if not _of_chain(rule):
        return typed
    raw = [found for name in rule.reader.raw_columns for found in matches(table.names, name)]
    # New people may well give the same answers.
    table = replace(table, reading=replace(table.reading, keep_duplicates=True))
    completed: pd.DataFrame = rule.complete(typed.assign(**table.typed(raw, text_columns=raw)))
    return completed


def _ids(table: RawTable, draw_by: str | None) -> pd.Series | None:
    """A column as text, so that 007 stays 007."""
    if draw_by is None:
        return None
    name = find(table.names, draw_by)
    return table.typed([name], text_columns=[name])[name]


def assign_file(
    rule: PolicyTree,
    data: str,
    reading: Reading,
    *,
    draw_by: str | None,
    funds: float | None,
    price: ByArm | None,
    **options: Any,
) -> tuple[RawTable, Assignment]:
    table = open_table(data, reading, needs=[*_needs(rule), *columns_in(price)])
    X, ids = rule_columns(rule, table), _ids(table, draw_by)
    if funds is not None:
        prices = values_in(table.typed(columns_in(price)), price)
        draw = {"seed": options["seed"], "draw_by": ids}
        options["places"] = rule.places_for(X, funds=funds, price=prices, **draw)
    return table, rule.apply(X, draw_by=ids, **options)


def explain_in_file(
    rule: PolicyTree,
    data: str,
    reading: Reading,
    record: tuple[tuple[str, str] | None, int | None, int | None],
    *,
    draw_by: str | None,
    **draw: Any,
) -> Explanation:
    """`record` holds the arguments of `find_record`."""
    table = open_table(data, reading, needs=_needs(rule))
    row, subject = find_record(table, *record)
    found = rule.explain(rule_columns(rule, table), row=row, draw_by=_ids(table, draw_by), **draw)
    return replace(found, subject=subject)


def explain_typed(
    rule: PolicyTree,
    pairs: list[tuple[str, str]],
    reading: Reading,
    *,
    draw_by: str | None,
    **draw: Any,
) -> Explanation:
    table = one_record(pairs, reading, "--set")
    return rule.explain(rule_columns(rule, table), draw_by=_ids(table, draw_by), **draw)


def with_actions(
    table: RawTable, assignment: Assignment, *, name: str, keep: tuple[str, ...], reasons: bool
) -> pd.DataFrame:
    """A file's own cells, untouched, followed by the action and perhaps the reason for it."""
    cells = table.cells
    if keep:
        cells = cells.iloc[:, [table.names.index(kept) for kept in select(table.names, keep)]]
    added = assignment.to_frame() if reasons else assignment.actions.to_frame()
    added.columns = pd.Index([name, *(f"{name}_{part}" for part in added.columns[1:])])
    if taken := [column for new in added.columns for column in matches(cells, str(new))]:
        raise InputError(
            f"'{table.path}' already has a column {listing(taken)}. Choose another name for the "
            "new one with --column."
        )
    return pd.concat([cells, added], axis=1)


def find_record(
    table: RawTable, identity: tuple[str, str] | None, position: int | None, row: int | None
) -> tuple[int, str]:
    """The file row of one record, and what to call it. `identity` is a column and its value."""
    rows, which = table.cells.index, ""
    if identity is not None:
        name = find(table.names, identity[0])
        ids = table.typed([name], text_columns=[name])[name]
        codes, spelt = pd.factorize(ids)
        names = [level_name(value) for value in spelt.tolist()]
        wanted, which = level_name(identity[1]), f"{name} {identity[1]}"
        exact = [i for i, known in enumerate(names) if known == wanted]
        loose = exact or [i for i, known in enumerate(names) if known.lower() == wanted.lower()]
        rows = rows[np.isin(codes, loose)]
        if len(rows) != 1:
            where = f" They are in rows {', '.join(map(str, rows[:6]))}: choose one with --row." * (
                len(rows) > 1
            )
            raise InputError(f"'{table.path}' has {len(rows):,} records with {which}.{where}")
    elif position is not None or row is not None:
        rows = rows[rows == row] if position is None else rows[position - 1 : position]
    if len(rows) != 1:
        every = table.cells.index
        raise InputError(
            f"'{table.path}' has {len(every):,} records, in rows {every[0]} to {every[-1]}. Choose "
            "one with --id COLUMN=VALUE, --position (from 1) or --row (as in a spreadsheet)."
        )
    record = f"record {table.cells.index.get_loc(rows[0]) + 1}"  # type: ignore[operator]
    return int(rows[0]), f"{which or record.capitalize()} (row {rows[0]} of {table.path.name})"
