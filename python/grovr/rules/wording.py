"""A tree's conditions in plain words and original units."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from grovr.core.levels import TRUTH_WORDS, level_key
from grovr.data.encoding import Column, Feature, moment
from grovr.rules.nodes import Path, Split

type Steps = Sequence[tuple[Split, bool]]

CURRENCIES = ("$", "£", "€", "¥")
# A yes-or-no column whose title opens with one of these reads as a statement, and so is denied.
_VERBS = "attend drink earn hold live mention need own receive rent smoke speak take use work"
DENIALS = {f"{verb}s": f"does not {verb}" for verb in _VERBS.split()}
DENIALS |= {"has": "does not have", "had": "did not have", "is": "is not", "was": "was not"}
DENIALS |= {"can": "cannot"}


class Clause(NamedTuple):
    """A condition on one column, which follows `pronoun` when it describes a person."""

    pronoun: str
    text: str


def subject(column: Column, features: Sequence[Feature]) -> str:
    """What a sentence calls a column: its title, with its name if another has that title too."""
    title = column.title
    if not title or statements(column):
        return column.name
    shared = any(f.column.title == title and f.column.name != column.name for f in features)
    return (f"'{title}'" if title[-1] in "?:." else title) + f" ({column.name})" * shared


def values_of(column: Column) -> tuple[str, ...]:
    """All that a column may hold, in the order of its codes. Empty for a measurement."""
    if column.kind == "boolean":
        return ("false", "true")
    return ("0", "1") if column.binary and column.kind == "number" else column.levels


def statements(column: Column) -> dict[str, str]:
    """For a yes-or-no column such as "Has diabetes", what each of its values says."""
    truths = {value: TRUTH_WORDS.get(level_key(value)) for value in values_of(column)}
    verb, _, rest = (column.title or column.name.replace("_", " ")).rstrip("?").partition(" ")
    verb = verb.lower()
    if verb not in DENIALS or len(truths) != 2 or set(truths.values()) != {0, 1}:
        return {}
    perfect = verb == "has" and re.match(r"(ever|been|had|\w{3,}ed)\b", rest)
    said = [f"{word} {rest}".strip() for word in ("has not" if perfect else DENIALS[verb], verb)]
    return {value: said[bool(truth)] for value, truth in truths.items()}


def format_value(column: Column, value: float) -> str:
    """A number or date with every digit that it has, so that the words are the rule."""
    if column.kind == "date":
        time = moment(value)
        return str(time.date() if time == time.normalize() else time)
    digits, label = repr(float(value)).removesuffix(".0"), dict(column.labels).get(value)
    return f"{digits} ('{label}')" if label else with_unit(column, digits)


def with_unit(column: Column, digits: str) -> str:
    if column.unit in CURRENCIES and not digits.startswith("-"):
        return f"{column.unit}{digits}"
    return f"{digits}{' ' * (column.unit != '%')}{column.unit}" if column.unit else digits


def describe_branch(split: Split, left: bool, features: Sequence[Feature]) -> str:
    """The condition that sends a row to one side of a split."""
    return describe_path(((split, left),), features)


def describe_path(path: Path, features: Sequence[Feature]) -> str:
    """The conditions on the way to a leaf, with those on one column merged."""
    texts = [clause.text for clause in _clauses(path, features)]
    if len(texts) > 1:
        texts = [f"({text})" if " or " in text else text for text in texts]
    return " and ".join(texts) or "everyone"


def describe_people(path: Path, features: Sequence[Feature]) -> str:
    """Those who reach a leaf, as in "anyone who has diabetes and whose age is above 40"."""
    texts = [" ".join(clause) for clause in _clauses(path, features)]
    joint = ", and " if any(" or " in text for text in texts) else " and "
    return f"anyone {joint.join(texts)}" if texts else "everyone"


def question_and_answers(split: Split, features: Sequence[Feature]) -> tuple[str, str, str]:
    """A split as a drawing shows it: what is asked, and the left and right answers."""
    column = features[split.feature].column
    name, said = subject(column, features), statements(column)
    left, right = (describe_branch(split, side, features) for side in (True, False))
    if not said:
        return name, left.removeprefix(f"{name} is "), right.removeprefix(f"{name} is ")
    no, yes = (said[value] for value in sorted(said, key=lambda v: TRUTH_WORDS[level_key(v)]))
    short = {f"has no value for {name}": "missing", no: "no", yes: "yes", f"{name} is ": ""}
    for long, word in short.items():
        left, right = left.replace(long, word), right.replace(long, word)
    return f"{yes}?", left, right


def _clauses(path: Path, features: Sequence[Feature]) -> list[Clause]:
    by_column: dict[Column, list[tuple[Split, bool]]] = {}
    for step in path:
        by_column.setdefault(features[step[0].feature].column, []).append(step)
    return [_clause(column, steps, features) for column, steps in by_column.items()]


def _clause(column: Column, steps: Steps, features: Sequence[Feature]) -> Clause:
    name, kept = subject(column, features), _values_kept(column, steps, features)
    or_missing = column.has_missing and all(split.missing_left == left for split, left in steps)
    if len(kept) == 1 and (said := statements(column)):
        return Clause("who", said[kept[0]] + f" or has no value for {name}" * or_missing)
    known = _describe_values(column, steps, kept) if values_of(column) else _range(column, steps)
    if known is None:
        known = "missing"
    elif or_missing:  # "Not 'a' or missing" would read as its opposite.
        negative = known.startswith(("not ", "neither "))
        known = f"missing or {known}" if negative else f"{known} or missing"
    return Clause("whose", f"{name} is {known}")


def _range(column: Column, steps: Steps) -> str | None:
    low = max((split.threshold for split, left in steps if not left), default=-math.inf)
    high = min((split.threshold for split, left in steps if left), default=math.inf)
    if low >= high:
        return None
    above, below = ("after", "on or before") if column.kind == "date" else ("above", "at most")
    limits = [(above, low), (below, high)]
    words = [f"{word} {format_value(column, x)}" for word, x in limits if math.isfinite(x)]
    return " but ".join(words) or "known"


def _values_kept(column: Column, steps: Steps, features: Sequence[Feature]) -> list[str]:
    def passes(position: int, value: str, split: Split, left: bool) -> bool:
        indicated = features[split.feature].level
        return ((position if indicated is None else value == indicated) <= split.threshold) == left

    values = enumerate(values_of(column))
    return [value for i, value in values if all(passes(i, value, *step) for step in steps)]


def _describe_values(column: Column, steps: Steps, kept: list[str]) -> str | None:
    dropped = [value for value in values_of(column) if value not in kept]
    if not kept or not dropped:
        return "known" if kept else None
    if not column.levels:
        return kept[0] if column.kind == "boolean" else format_value(column, float(kept[0]))
    # A level that was never seen takes the left branches, so those are worded by exclusion.
    if column.kind == "category" and all((split.threshold >= 0) == left for split, left in steps):
        excluded = " nor ".join(f"'{level}'" for level in dropped)
        return f"{'neither' if dropped[1:] else 'not'} {excluded}"
    if column.kind == "ordered" and len(kept) > 3:
        return f"from '{kept[0]}' to '{kept[-1]}'"
    return " or ".join(f"'{level}'" for level in kept)
