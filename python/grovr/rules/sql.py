"""A rule as one SQL CASE expression, for SQLite or PostgreSQL."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Literal

import numpy as np
import pandas as pd

from grovr.core.checks import check_choice
from grovr.core.errors import InputError
from grovr.core.levels import TRUTH_WORDS, is_number, level_key
from grovr.data.encoding import Column
from grovr.io.values import MICROSECONDS_A_DAY
from grovr.rules.nodes import Leaf, Node, Split
from grovr.rules.rule import Rule

type Dialect = Literal["sqlite", "postgresql"]


def to_sql(rule: Rule, *, dialect: Dialect = "sqlite") -> str:
    """An expression that gives each row of a table the action that `rule.predict` would.

    Where `predict` would refuse a value, such as text among numbers, SQLite gives NULL and
    PostgreSQL an error.
    """
    check_choice("dialect", dialect, list(WRITERS))
    writer, features = WRITERS[dialect](), rule.encoding.features

    def case(node: Node, indent: str) -> str:
        if isinstance(node, Leaf):
            return writer.literal(rule.actions[node.action])
        feature, inner = features[node.feature], indent + "    "
        missing = writer.is_missing(feature.column)
        known = writer.goes_left(feature.column, feature.level, node)
        test = f"{missing}\n{inner}  OR " if node.missing_left else f"NOT {missing}\n{inner}  AND "
        return (
            f"CASE\n{indent}  WHEN {test}{known}\n"
            f"{inner}THEN {case(node.left, inner)}\n"
            f"{indent}  ELSE {case(node.right, indent + '  ')}\n{indent}END"
        )

    used = [column for column in rule.encoding.columns if column.name in rule.variables]
    guards = [
        f"  WHEN NOT {writer.is_missing(column)}\n      AND NOT ({readable}) THEN NULL\n"
        for column in used
        if (readable := writer.is_readable(column))
    ]
    body = case(rule.root, "")
    if isinstance(rule.root, Leaf):
        body = f"CASE\n  WHEN 1 = 1 THEN {body}\nEND"
    return f"/* A grovr rule, for {writer.title} */\n" + body.replace(
        "\n", "\n" + "".join(guards), 1
    )


class Writer(ABC):
    """What the dialects share. A subclass spells names, text, numbers and dates."""

    title: str
    quote: str

    @abstractmethod
    def trimmed(self, column: Column) -> str: ...

    @abstractmethod
    def date_at_most(self, column: Column, microseconds: int) -> str: ...

    @abstractmethod
    def cast(self, text: str) -> str: ...

    @abstractmethod
    def infinity(self, sign: str) -> str: ...

    def is_readable(self, column: Column) -> str | None:
        """A test that a value is of the column's kind, where the database would not object."""
        return self.is_one_of(column, TRUTH_WORDS) if column.kind == "boolean" else None

    def name(self, column: Column) -> str:
        return _quoted(column.name, self.quote)

    def literal(self, value: object) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, bool):
            return "(1 = 1)" if value else "(1 = 0)"
        if not isinstance(value, int | float):
            return _quoted(str(value), "'")
        return self.infinity("-" * (value < 0)) if math.isinf(value) else repr(value)

    def is_missing(self, column: Column) -> str:
        marks = ", ".join(map(self.literal, _with_numeric_forms(column.marks)))
        return f"COALESCE({self.trimmed(column)}, '') IN ({marks})"

    def key(self, column: Column) -> str:
        """The value's `level_key`. LOWER may know only ASCII, so other letters are spelt out."""
        words = [*column.levels, *(text for _, text in column.labels)]
        letters = {c for w in words for c in unicodedata.normalize("NFC", w) if not c.isascii()}
        cased = {form for c in letters for form in (c, c.upper(), c.lower(), c.title())}
        forms = cased | {unicodedata.normalize("NFD", form) for form in cased}
        text = self.trimmed(column)
        for form in sorted(forms, key=lambda form: (-len(form), form)):
            if not form.isascii() and level_key(form) not in (form, ""):
                text = f"REPLACE({text}, {self.literal(form)}, {self.literal(level_key(form))})"
        return f"LOWER({text})"

    def is_one_of(self, column: Column, keys: Iterable[str], *, negated: bool = False) -> str:
        listed = ", ".join(map(self.literal, _with_numeric_forms(keys)))
        if not listed:
            return "1 = 1" if negated else "1 = 0"
        return f"{self.key(column)} {'NOT ' * negated}IN ({listed})"

    def number(self, column: Column) -> str:
        labelled = "".join(
            f" WHEN {self.literal(level_key(text))} THEN {self.literal(code)}"
            for code, text in column.labels
            if not is_number(text)
        )
        value = self.cast(self.name(column))
        return f"CASE {self.key(column)}{labelled} ELSE {value} END" if labelled else value

    def goes_left(self, column: Column, level: str | None, split: Split) -> str:
        """The test for a value that is not missing."""
        threshold = float(split.threshold)
        if column.kind == "number":
            return f"{self.number(column)} <= {self.literal(threshold)}"
        if column.kind == "date":
            if math.isinf(threshold):
                return "1 = 1" if threshold > 0 else "1 = 0"
            return self.date_at_most(column, _last_microsecond(threshold))
        spellings = TRUTH_WORDS if column.kind == "boolean" else column.spellings
        left = {
            key: (position if level is None else column.levels[position] == level) <= threshold
            for key, position in spellings.items()
        }
        unseen_left = {"category": threshold >= 0, "ordered": split.missing_left}.get(column.kind)
        keys = [key for key, side in left.items() if side != bool(unseen_left)]
        return self.is_one_of(column, keys, negated=bool(unseen_left))


class SQLite(Writer):
    # SQLite takes an unknown name in double quotes for a piece of text, and raises no error.
    title, quote = "SQLite", "`"

    def trimmed(self, column: Column) -> str:
        return f"TRIM({self.name(column)}, CHAR(9, 10, 13, 32, 160))"

    def cast(self, text: str) -> str:
        return f"CAST({text} AS REAL)"

    def infinity(self, sign: str) -> str:
        return f"{sign}9e999"

    def date_at_most(self, column: Column, microseconds: int) -> str:
        time = pd.Timestamp(microseconds // 1000, unit="ms").isoformat(" ", "milliseconds")
        day = self.literal(time.removesuffix(" 00:00:00.000"))
        return f"JULIANDAY({self.trimmed(column)}) <= JULIANDAY({day})"

    def is_readable(self, column: Column) -> str | None:
        name, text = self.name(column), self.trimmed(column)
        if column.kind == "date":
            return f"{text} LIKE '____-__-__%' AND JULIANDAY({text}) IS NOT NULL"
        if column.kind != "number":
            return super().is_readable(column)
        labels = [level_key(label) for _, label in column.labels]
        labelled = f" OR {self.is_one_of(column, labels)}" if labels else ""
        return f"{name} = CAST({name} AS NUMERIC){labelled}"


class PostgreSQL(Writer):
    title, quote = "PostgreSQL", '"'

    def literal(self, value: object) -> str:
        text = super().literal(value)
        # With E, a backslash means the same whatever standard_conforming_strings is.
        return "E" + text.replace("\\", "\\\\") if "\\" in text else text

    def trimmed(self, column: Column) -> str:
        return rf"BTRIM(CAST({self.name(column)} AS TEXT), E' \t\n\r\u00a0')"

    def cast(self, text: str) -> str:
        return f"CAST({text} AS DOUBLE PRECISION)"

    def infinity(self, sign: str) -> str:
        return self.cast(f"'{sign}Infinity'")

    def date_at_most(self, column: Column, microseconds: int) -> str:
        time = self.literal(str(pd.Timestamp(microseconds, unit="us")))
        # Seconds since 1970 do not depend on the connection's time zone.
        return f"EXTRACT(EPOCH FROM {self.name(column)}) <= EXTRACT(EPOCH FROM TIMESTAMP {time})"


WRITERS: dict[str, type[Writer]] = {"sqlite": SQLite, "postgresql": PostgreSQL}


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Rename it and refit.")
    return mark + text.replace(mark, mark * 2) + mark


def _with_numeric_forms(keys: Iterable[str]) -> list[str]:
    """Each key, and how a database prints it if it is stored as a floating-point number."""
    forms = []
    for key in keys:
        forms.append(key)
        if is_number(key):
            forms.append(f"{key}.0" if key.lstrip("-").isdigit() else f"{float(key):.15g}")
    return list(dict.fromkeys(forms))


def _last_microsecond(days: float) -> int:
    """The latest time that is encoded as `days` or less."""
    low, high = -(2**62), 2**62
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if float(middle) / MICROSECONDS_A_DAY <= days else (low, middle)
    return low
