"""One question of a rule, and how a row answered it, in plain words."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.levels import level_name
from grovr.data.encoding import MISSING, UNSEEN, Column
from grovr.rules.nodes import Split, route
from grovr.rules.rule import Rule
from grovr.rules.sharing import RARE
from grovr.rules.wording import describe_branch, format_value, subject, values_of, with_unit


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


def explain_step(
    rule: Rule,
    fates: Sequence[str],
    values: Floats,
    step: tuple[Split, bool],
    cell: object,
    code: int | None,
) -> Step:
    """`fates` says what each leaf's rows get. `code` is the cell's level, if it has levels."""
    split, left = step
    column, value = rule.encoding.features[split.feature].column, float(values[split.feature])
    name, threshold, distance = subject(column, rule.encoding.features), None, None
    # The side as it is for known values, without "or missing".
    side = describe_branch(replace(split, missing_left=not left), left, rule.encoding.features)
    side = side if side.startswith(f"{name} is ") else f"this row {side}"
    condition = describe_branch(split, left, rule.encoding.features)
    measured = not values_of(column) and math.isfinite(split.threshold)
    if measured:
        threshold = format_value(column, split.threshold)
    status: Literal["known", "missing", "unseen"] = "known"
    shown: str | None
    if code == UNSEEN:
        status, shown = "unseen", level_name(cell)
        seldom = ", or saw too seldom to name" * (RARE in column.levels)
        words = f"{name} is '{shown}', a level that the rule never saw{seldom}. "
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
    elif column.binary and value not in (0, 1):
        status, shown = "unseen", format_value(column, value)
        words = f"{name} is {shown}, though the rule saw only 0 and 1. It is taken that {side}."
    elif values_of(column):
        shown = values_of(column)[int(value) if code is None else code]
        words = f"{name} is {shown if code is None else f"'{shown}'"}"
        words += "." if words == side else f", so {side}."
    else:
        shown = format_value(column, value)
        words = f"{name} is {shown}, so {side}."
        if measured:
            # Decimal arithmetic, so that 40.3 is 0.3 from 40 and not 0.29999999999999716.
            distance = float(Decimal(repr(value)) - Decimal(repr(float(split.threshold))))
            words = f"{name} is {shown}, which is {_distance(column, distance)} {threshold}."
    change = _change(rule, fates, values, step, crossing=distance is not None)
    words = f"{words} {change}".rstrip()
    return Step(column.name, status, shown, condition, threshold, distance, bool(change), words)


def _distance(column: Column, distance: float) -> str:
    dated = column.kind == "date"
    if distance == 0:
        return "exactly the cut-off of"
    size = f"{abs(distance):,.10g}"
    size = f"{size} day{'s' * (abs(distance) != 1)}" if dated else with_unit(column, size)
    below, above = ("before", "after") if dated else ("below", "above")
    return f"{size} {above if distance > 0 else below} the cut-off of"


def _change(
    rule: Rule, fates: Sequence[str], values: Floats, step: tuple[Split, bool], *, crossing: bool
) -> str:
    """What change in this column alone would bring another action, if any would."""
    (split, left), features = step, rule.encoding.features
    column = features[split.feature].column
    if column.levels:
        cases = ["a rare level" if level == RARE else f"'{level}'" for level in column.levels]
        tried = np.column_stack(list(column.encode_levels(np.arange(len(cases)))))
    elif values_of(column):
        cases, tried = list(values_of(column)), np.array([[0.0], [1.0]])
    else:
        above, at = ("just after", "on") if column.kind == "date" else ("just above", "at")
        sides = [(above, math.nextafter(split.threshold, math.inf)), (at, split.threshold)]
        sides = [sides[not left]] if crossing else sides * math.isfinite(split.threshold)
        cases = [f"{word} {format_value(column, split.threshold)}" for word, _ in sides]
        tried = np.array([value for _, value in sides]).reshape(-1, 1)
    rows, first = np.tile(values, (len(cases) + 1, 1)), features.index(column.features[0])
    rows[1:, first : first + tried.shape[1]] = tried
    own, *actions = (fates[leaf] for leaf in route(rule.root, rows))
    sentences = []
    for other in sorted(set(actions) - {own}):
        those = [case for case, action in zip(cases, actions, strict=True) if action == other]
        named = " or ".join(those[:6]) + (f" or {len(those) - 6} more" if those[6:] else "")
        sentences.append(f"Were it {named}, the action would be {other}.")
    return " ".join(sentences)
