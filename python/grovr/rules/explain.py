"""Why a rule gave one row its action, in plain words."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from html import escape
from typing import Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.core.levels import level_name
from grovr.core.result import Result
from grovr.data.encoding import MISSING, UNSEEN, Column
from grovr.data.inputs import Rows
from grovr.rules.nodes import Split, assign, leaves_of, route
from grovr.rules.rule import Rule
from grovr.rules.wording import describe_branch, format_value


@dataclass(frozen=True)
class Step:
    """One question of the rule, and how the row answered it.

    `distance` is the value less the threshold, in the column's units or in days. `decisive` says
    whether a change in this column alone would change the action: to just across the threshold
    for a number or date, and to any other level for a category.
    """

    column: str
    status: Literal["known", "missing", "unseen"]
    value: str | None
    condition: str
    threshold: str | None
    distance: float | None
    decisive: bool
    words: str


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """The action that one row gets, and each question on the way to it."""

    action: Hashable
    leaf: int
    steps: tuple[Step, ...]
    subject: str = "This row"

    def to_frame(self) -> pd.DataFrame:
        index = pd.RangeIndex(1, len(self.steps) + 1, name="step")
        return pd.DataFrame(map(asdict, self.steps), index, list(Step.__dataclass_fields__))

    def to_dict(self) -> Json:
        action = plain(self.action)
        return {
            "subject": self.subject,
            "action": action if isinstance(action, str | int | float) else str(action),
            "leaf": self.leaf,
            "steps": plain([asdict(step) for step in self.steps]),
        }

    def __repr__(self) -> str:
        why = " because:" if self.steps else ", as everyone does under this rule."
        lines = [f"{number}. {step.words}" for number, step in enumerate(self.steps, 1)]
        return "\n".join([f"{self.subject} gets '{self.action}'{why}", *lines])

    def _repr_html_(self) -> str:
        return f'<p style="white-space: pre-wrap">{escape(repr(self))}</p>'


def explain_rule(rule: Rule, X: TableLike, *, row: Hashable | None = None) -> Explanation:
    """Why the rule gives one row its action, with the distance to each threshold.

    `X` is one record, as a dict, Series or array, or a table with `row` a label of its index.
    """
    if isinstance(X, pd.Series | Mapping) and row is None:
        X = pd.DataFrame({name: [value] for name, value in X.items()})
    elif isinstance(X, np.ndarray) and row is None:
        X = np.atleast_2d(X)
    index = Rows.of(X).index
    found = np.arange(len(index)) if row is None else np.flatnonzero(index.isin([row]))
    if len(found) != 1:
        which = "" if row is None else f" labelled {row!r}"
        raise InputError(
            f"The data have {len(found):,} rows{which}. Name exactly one with row=, by its label."
        )
    columns = rule.encoding.match(X, only=set(rule.variables))
    rule, position = rule.narrowed(), int(found[0])
    encoded, codes = [np.empty(0)], {}
    for column in rule.encoding.columns:
        series = columns[column.name]
        if column.levels:  # The whole column shows whether it holds codes or value labels.
            codes[column.name] = column.level_codes(series)[position]
            encoded += column.encode_levels(np.array([codes[column.name]]))
        else:
            encoded.append(column.values(series.iloc[position : position + 1]))
    values = np.concatenate(encoded)
    number = int(route(rule.root, values[None])[0])
    leaf, path = list(leaves_of(rule.root))[number]
    steps = []
    for split, left in path:
        name = rule.encoding.features[split.feature].column.name
        steps.append(
            _step(rule, values, split, left, columns[name].iloc[position], codes.get(name))
        )
    subject = "This row" if row is None else f"Row {row}"
    return Explanation(rule.actions[leaf.action], number + 1, tuple(steps), subject)


def _step(
    rule: Rule, values: Floats, split: Split, left: bool, cell: object, code: int | None
) -> Step:
    column, value = rule.encoding.features[split.feature].column, float(values[split.feature])
    name, threshold, distance = column.name, None, None
    # The side as it is for known values, without "or missing".
    side = describe_branch(replace(split, missing_left=not left), left, rule.encoding.features)
    condition = describe_branch(split, left, rule.encoding.features)
    measured = column.kind in ("number", "date") and math.isfinite(split.threshold)
    if measured:
        threshold = format_value(column, split.threshold)
    status: Literal["known", "missing", "unseen"] = "known"
    shown: str | None
    if code == UNSEEN:
        status, shown = "unseen", level_name(cell)
        words = f"{name} is '{shown}', a level that the rule never saw. "
        if column.kind == "ordered":
            words += f"It counts as missing, and goes with the rows where {side}."
        else:
            words += f"It counts as none of the known levels, so {side}."
    elif code == MISSING or math.isnan(value):
        status, shown = "missing", None
        words = f"{name} is missing."
        if side != f"{name} is missing":
            words += f" The rule sends missing values with the rows where {side}."
        if not column.has_missing:
            words += " None was missing in the data that it was learnt from."
    elif code is not None or column.kind == "boolean":
        shown = str(bool(value)).lower() if code is None else column.levels[code]
        words = f"{name} is {shown if code is None else f"'{shown}'"}"
        words += "." if words == side else f", so {side}."
    else:
        shown = format_value(column, value)
        words = f"{name} is {shown}, so {side}."
        if measured:
            # Decimal arithmetic, so that 40.3 is 0.3 from 40 and not 0.29999999999999716.
            distance = float(Decimal(repr(value)) - Decimal(repr(float(split.threshold))))
            words = f"{name} is {shown}, which is {_distance(column, distance)} {threshold}."
    change = _change(rule, values, split, left, crossing=distance is not None)
    words = f"{words} {change}".rstrip()
    return Step(name, status, shown, condition, threshold, distance, bool(change), words)


def _distance(column: Column, distance: float) -> str:
    dated = column.kind == "date"
    if distance == 0:
        return "exactly the cut-off of"
    size = f"{abs(distance):,.10g}" + (f" day{'s' * (abs(distance) != 1)}" if dated else "")
    below, above = ("before", "after") if dated else ("below", "above")
    return f"{size} {above if distance > 0 else below} the cut-off of"


def _change(rule: Rule, values: Floats, split: Split, left: bool, *, crossing: bool) -> str:
    """What change in this column alone would bring another action, if any would."""
    features = rule.encoding.features
    column = features[split.feature].column
    if column.levels:
        cases = [f"'{level}'" for level in column.levels]
        tried = np.column_stack(list(column.encode_levels(np.arange(len(cases)))))
    elif column.kind == "boolean":
        cases, tried = ["false", "true"], np.array([[0.0], [1.0]])
    else:
        above, at = ("just after", "on") if column.kind == "date" else ("just above", "at")
        sides = [(above, math.nextafter(split.threshold, math.inf)), (at, split.threshold)]
        sides = [sides[not left]] if crossing else sides * math.isfinite(split.threshold)
        cases = [f"{word} {format_value(column, split.threshold)}" for word, _ in sides]
        tried = np.array([value for _, value in sides]).reshape(-1, 1)
    rows, first = np.tile(values, (len(cases) + 1, 1)), features.index(column.features[0])
    rows[1:, first : first + tried.shape[1]] = tried
    own, *actions = assign(rule.root, rows)
    sentences = []
    for other in sorted(set(actions) - {own}):
        those = [case for case, action in zip(cases, actions, strict=True) if action == other]
        named = " or ".join(those[:6]) + (f" or {len(those) - 6} more" if those[6:] else "")
        sentences.append(f"Were it {named}, the action would be '{rule.actions[other]}'.")
    return " ".join(sentences)
