"""Tests on one column in SQL, which read its values just as `Column` does."""

import math
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from grovr.core.levels import TRUTH_WORDS, is_number, level_key
from grovr.data.encoding import Column
from grovr.io.values import MICROSECONDS_A_DAY
from grovr.rules.dialects import FALSE, TRUE, Writer
from grovr.rules.nodes import Split

NO_FIGURE = ("nan", "na", "n/a", "null", "#n/a", "#null!", "<na>")  # Among numbers or dates.
_is_plain_decimal = re.compile(r"-?[0-9]+(\.[0-9]*[1-9])?").fullmatch


@dataclass(frozen=True)
class Conditions:
    sql: Writer
    column: Column

    @property
    def _text(self) -> str:
        return self.sql.text(self.column.name)

    def _listed(self, values: Iterable[object]) -> str:
        return f"({', '.join(map(self.sql.literal, dict.fromkeys(values)))})"

    def missing(self) -> list[str]:
        """Tests for a missing value. Each may be run only where those before it have failed."""
        sql, column = self.sql, self.column
        marks = f"COALESCE({self._text}, '') IN {self._listed(column.marks)}"
        tests = [marks, *sql.is_nan(column.name)]
        if column.levels and (codes := self._padded(filter(str.isascii, column.marks))):
            tests.append(codes)
        if words := column.missing_keys + list(NO_FIGURE) * (column.kind in ("number", "date")):
            tests.append(self._spelt_as(words))
        value = self._number() if column.kind == "number" else sql.number(column.name)
        for low, high in column.missing_spans:
            inside = f"{value} BETWEEN {sql.double(low)} AND {sql.double(high)}"
            if column.kind != "number":
                inside = f"CASE WHEN {sql.is_number(column.name)} THEN {inside} ELSE {FALSE} END"
            elif not sql.refuses_bad_values:
                inside += f" AND {self.readable()}"
            tests.append(inside)
        return tests

    def readable(self) -> str | None:
        """A test that a value is of the column's kind, where the database would not object."""
        sql, column = self.sql, self.column
        if column.kind == "boolean":
            return self._is_one_of(TRUTH_WORDS)
        if sql.refuses_bad_values or column.levels:
            return None
        if column.kind == "date":
            return sql.is_date(column.name)
        words = [self._spelt_as(self._words)] if self._words else []
        return f"({' OR '.join([sql.is_number(column.name), *words])})"

    def goes_left(self, level: str | None, split: Split) -> str:
        """The test for a value that is not missing."""
        sql, column, threshold = self.sql, self.column, float(split.threshold)
        if column.kind == "number":
            value, (bound, twin) = self._number(), column.at_most(threshold)
            below = f"{value} <= {sql.double(bound)}"
            return below if twin is None else f"({below} OR {value} = {sql.double(twin)})"
        if column.kind == "date":
            if math.isinf(threshold):
                return TRUE if threshold > 0 else FALSE
            return sql.date_at_most(column.name, _last_microsecond(threshold))
        spellings = TRUTH_WORDS if column.kind == "boolean" else column.spellings
        left = {
            key: (position if level is None else column.levels[position] == level) <= threshold
            for key, position in spellings.items()
        }
        unseen_left = {"category": threshold >= 0, "ordered": split.missing_left}.get(column.kind)
        keys = [key for key, side in left.items() if side != bool(unseen_left)]
        return f"NOT {self._is_one_of(keys)}" if unseen_left else self._is_one_of(keys)

    @property
    def _words(self) -> dict[str, float]:
        """Text that stands for a number: a value label, or how a boolean prints."""
        labels = {level_key(text): code for code, text in self.column.labels if not is_number(text)}
        return ({"false": 0.0, "true": 1.0} if self.column.binary else {}) | labels

    def _number(self) -> str:
        sql, value = self.sql, self.sql.number(self.column.name)
        cases = "".join(
            f" WHEN {sql.literal(_decomposed(word))} THEN {sql.double(code)}"
            for word, code in self._words.items()
        )
        return f"CASE {self._key(self._words)}{cases} ELSE {value} END" if cases else value

    def _is_one_of(self, keys: Iterable[str]) -> str:
        keys = list(keys)
        # A floating-point number may print with only 15 digits.
        printed = [f"{float(key):.15g}" for key in keys if is_number(key) and len(key) > 15]
        tests = [self._spelt_as([*keys, *printed]), self._padded(keys)] if keys else [FALSE]
        return f"({' OR '.join(filter(None, tests))})"

    def _padded(self, keys: Iterable[str]) -> str | None:
        """A test for numbers among the keys as a fixed-decimal column spells them: 2.00, 0.50."""
        numbers = [key for key in keys if _is_plain_decimal(key)]
        stems = [
            n if "." in n else f"{n}." for n in numbers if not (self.column.literal and "." in n)
        ]
        if not stems:
            return None
        test = f"{self._text} LIKE '%.%0' AND RTRIM({self._text}, '0') IN {self._listed(stems)}"
        # 1.10 is not 1.1 where it is a level too.
        own = [
            key for key in self.column.spellings if key not in numbers and key.rstrip("0") in stems
        ]
        return f"{test} AND {self._text} NOT IN {self._listed(own)}" if own else test

    def _spelt_as(self, keys: Iterable[str]) -> str:
        keys = list(keys)
        return f"{self._key(keys)} IN {self._listed(map(_decomposed, keys))}"

    def _key(self, keys: Iterable[str]) -> str:
        """The value's `Column.key`, decomposed, whenever that is one of `keys`.

        Databases disagree about the case of letters beyond ASCII, and SQLite cannot normalise
        accents. So each character that could be part of one of the keys is spelt out.
        """
        sql, text, folded = self.sql, self._text, not self.column.case_sensitive
        wanted = "\0".join(_decomposed(key) for key in keys if key not in NO_FIGURE)
        # Two accents on one letter may come in either order.
        pairs = sorted({a + b for a, b in pairwise(wanted) if _commute(a, b)})
        for pair in pairs:
            wanted += "\0" + wanted.replace(pair, pair[::-1])
        for character, plain in _expansions(folded).items():
            if plain in wanted:
                text = f"REPLACE({text}, {sql.character}({ord(character)}), {sql.literal(plain)})"
        for pair in pairs:
            text = f"REPLACE({text}, {sql.literal(pair[::-1])}, {sql.literal(pair)})"
        return sql.lower(text) if folded else text


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def _commute(first: str, second: str) -> bool:
    return 0 < unicodedata.combining(first) < unicodedata.combining(second)


@cache
def _expansions(folded: bool) -> dict[str, str]:
    """Each character beyond ASCII that is spelt otherwise in a decomposed key."""
    characters = map(chr, range(0x80, 0x30000))  # No later plane has case or accents.
    spelt = ((c, _decomposed(c.casefold() if folded else c)) for c in characters)
    return {character: plain for character, plain in spelt if plain != character}


def _last_microsecond(days: float) -> int:
    """The latest time that is encoded as `days` or less."""
    low, high = -(2**62), 2**62
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if float(middle) / MICROSECONDS_A_DAY <= days else (low, middle)
    return low
