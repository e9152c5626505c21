"""A tree's conditions in plain words and original units."""

import math
from collections.abc import Sequence

from grovr.data.encoding import Column, Feature, moment
from grovr.rules.nodes import Path, Split


def format_value(column: Column, value: float) -> str:
    """A number or date with every digit that it has, so that the words are the rule."""
    if column.kind == "date":
        time = moment(value)
        return str(time.date() if time == time.normalize() else time)
    label = dict(column.labels).get(value)
    return repr(float(value)).removesuffix(".0") + (f" ('{label}')" if label else "")


def describe_branch(split: Split, left: bool, features: Sequence[Feature]) -> str:
    """The condition that sends a row to one side of a split."""
    return describe_path(((split, left),), features)


def describe_path(path: Path, features: Sequence[Feature]) -> str:
    """The conditions on the way to a leaf, with those on one column merged."""
    by_column: dict[Column, list[tuple[Split, bool]]] = {}
    for step in path:
        by_column.setdefault(features[step[0].feature].column, []).append(step)
    clauses = [_describe_column(column, steps, features) for column, steps in by_column.items()]
    if len(clauses) > 1:
        clauses = [f"({clause})" if " or " in clause else clause for clause in clauses]
    return " and ".join(clauses) or "everyone"


def describe_people(path: Path, features: Sequence[Feature]) -> str:
    """Those who reach a leaf, as in "anyone whose age is above 40"."""
    return f"anyone whose {describe_path(path, features)}" if path else "everyone"


def _describe_column(
    column: Column, steps: Sequence[tuple[Split, bool]], features: Sequence[Feature]
) -> str:
    if column.kind in ("number", "date"):
        known = _describe_range(column, steps)
    else:
        known = _describe_levels(column, steps, features)
    takes_missing = all(split.missing_left == left for split, left in steps)
    if known is None:
        return f"{column.name} is missing"
    if not (takes_missing and column.has_missing):
        return f"{column.name} is {known}"
    if known.startswith(("not ", "neither ")):  # "Not 'a' or missing" reads as its opposite.
        return f"{column.name} is missing or {known}"
    return f"{column.name} is {known} or missing"


def _describe_range(column: Column, steps: Sequence[tuple[Split, bool]]) -> str | None:
    low = max((split.threshold for split, left in steps if not left), default=-math.inf)
    high = min((split.threshold for split, left in steps if left), default=math.inf)
    if low >= high:
        return None
    above, below = ("after", "on or before") if column.kind == "date" else ("above", "at most")
    limits = [(above, low), (below, high)]
    words = [f"{word} {format_value(column, x)}" for word, x in limits if math.isfinite(x)]
    return " but ".join(words) or "known"


def _describe_levels(
    column: Column, steps: Sequence[tuple[Split, bool]], features: Sequence[Feature]
) -> str | None:
    levels = ("false", "true") if column.kind == "boolean" else column.levels

    def passes(position: int, split: Split, left: bool) -> bool:
        indicated = features[split.feature].level
        value = position if indicated is None else levels[position] == indicated
        return (value <= split.threshold) == left

    kept = [level for i, level in enumerate(levels) if all(passes(i, *step) for step in steps)]
    dropped = [level for level in levels if level not in kept]
    if not kept or not dropped:
        return "known" if kept else None
    if column.kind == "boolean":
        return kept[0]
    # A level that was never seen takes the left branches, so those are worded by exclusion.
    if column.kind == "category" and all((split.threshold >= 0) == left for split, left in steps):
        excluded = " nor ".join(f"'{level}'" for level in dropped)
        return f"{'neither' if dropped[1:] else 'not'} {excluded}"
    return " or ".join(f"'{level}'" for level in kept)
