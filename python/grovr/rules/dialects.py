"""How each database spells names, text, numbers and dates."""

import math
import string
from abc import ABC, abstractmethod
from typing import Literal

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.core.levels import NUMBER

type Dialect = Literal["sqlite", "postgresql", "duckdb"]

TRUE, FALSE = "1 = 1", "1 = 0"
SPACES = [code for code in range(0x3001) if chr(code).isspace()]  # All that `str.strip` removes.


def quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Rename it and refit.")
    return mark + text.replace(mark, mark * 2) + mark


class Writer(ABC):
    """Each method takes a column's `name`, or `text` that is already SQL."""

    title: str
    quote = '"'
    character, code_of = "CHR", "UNICODE"
    refuses_bad_values = True

    @abstractmethod
    def text(self, name: str) -> str:
        """The value as trimmed text."""

    @abstractmethod
    def lower(self, text: str) -> str:
        """A to Z in lower case, and nothing else, whatever the database's locale."""

    @abstractmethod
    def is_number(self, name: str) -> str: ...

    @abstractmethod
    def number(self, name: str) -> str:
        """The value as a double. One in single precision is widened exactly."""

    @abstractmethod
    def date_at_most(self, name: str, microseconds: int) -> str: ...

    def is_date(self, name: str) -> str:
        return TRUE

    def is_nan(self, name: str) -> list[str]:
        """Any test for a stored NaN that does not print as NaN."""
        return []

    def name(self, name: str) -> str:
        return quoted(name, self.quote)

    def double(self, value: float) -> str:
        if math.isinf(value):
            return f"CAST('{'-' * (value < 0)}Infinity' AS DOUBLE PRECISION)"
        return repr(float(value))

    def literal(self, value: object) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        if isinstance(value, bool):
            return f"({TRUE if value else FALSE})"
        if isinstance(value, float):
            return self.double(value)
        return str(value) if isinstance(value, int) else quoted(str(value), "'")


class SQLite(Writer):
    # SQLite takes an unknown name in double quotes for a piece of text, and raises no error.
    title, quote, character, refuses_bad_values = "SQLite", "`", "CHAR", False

    def text(self, name: str) -> str:
        return f"TRIM({self.name(name)}, CHAR({','.join(map(str, SPACES))}))"

    def lower(self, text: str) -> str:
        return f"LOWER({text})"

    def is_number(self, name: str) -> str:
        text = self.text(name)
        return f"(TYPEOF({self.name(name)}) = 'real' OR {text} = CAST({text} AS NUMERIC))"

    def number(self, name: str) -> str:
        stored, read = self.name(name), f"CAST({self.text(name)} AS REAL)"
        return f"CASE TYPEOF({stored}) WHEN 'real' THEN {stored} ELSE {read} END"

    def double(self, value: float) -> str:
        return f"{'-' * (value < 0)}9e999" if math.isinf(value) else super().double(value)

    def is_date(self, name: str) -> str:
        text = self.text(name)
        return f"({text} LIKE '____-__-__%' AND JULIANDAY({text}) IS NOT NULL)"

    def date_at_most(self, name: str, microseconds: int) -> str:
        time = pd.Timestamp(microseconds // 1000, unit="ms").isoformat(" ", "milliseconds")
        day = self.literal(time.removesuffix(" 00:00:00.000"))
        return f"JULIANDAY({self.text(name)}) <= JULIANDAY({day})"


class Typed(Writer):
    """A database whose columns have types. Through text, one expression suits them all."""

    single: str  # A test, for str.format, that a column is in single precision.

    def number(self, name: str) -> str:
        stored, text = self.name(name), self.text(name)
        return (
            f"CASE WHEN {self.single.format(stored)} "
            f"THEN CAST(CAST(CAST({stored} AS TEXT) AS REAL) AS DOUBLE PRECISION) "
            f"ELSE CAST({text} AS DOUBLE PRECISION) END"
        )


class PostgreSQL(Typed):
    title, code_of, single = "PostgreSQL", "ASCII", "PG_TYPEOF({}) = CAST('real' AS REGTYPE)"

    def literal(self, value: object) -> str:
        text = super().literal(value)
        # With E, a backslash means the same whatever standard_conforming_strings is.
        return "E" + text.replace("\\", "\\\\") if "\\" in text else text

    def text(self, name: str) -> str:
        spaces = "".join(f"\\u{code:04x}" for code in SPACES)
        return f"""BTRIM(CAST({self.name(name)} AS TEXT) COLLATE "C", E'{spaces}')"""

    def lower(self, text: str) -> str:
        return f"LOWER({text})"  # Its collation is C.

    def is_number(self, name: str) -> str:
        return f"{self.text(name)} ~ {self.literal(f'^{NUMBER}$')}"

    def date_at_most(self, name: str, microseconds: int) -> str:
        time = self.literal(str(pd.Timestamp(microseconds, unit="us")))
        # Seconds since 1970 do not depend on the connection's time zone.
        return f"EXTRACT(EPOCH FROM {self.name(name)}) <= EXTRACT(EPOCH FROM TIMESTAMP {time})"


class DuckDB(Typed):
    title, single = "DuckDB", "TYPEOF({}) = 'FLOAT'"

    def text(self, name: str) -> str:
        spaces = r"[\pZ\t-\r\x1c-\x1f\x85]+"
        stored = f'CAST({self.name(name)} AS TEXT) COLLATE "C"'
        return f"REGEXP_REPLACE({stored}, '^{spaces}|{spaces}$', '', 'g')"

    def lower(self, text: str) -> str:
        return f"TRANSLATE({text}, '{string.ascii_uppercase}', '{string.ascii_lowercase}')"

    def is_number(self, name: str) -> str:
        return f"REGEXP_FULL_MATCH({self.text(name)}, {self.literal(NUMBER)})"

    def is_nan(self, name: str) -> list[str]:
        stored = self.name(name)
        return [f"TYPEOF({stored}) IN ('FLOAT', 'DOUBLE') AND CAST({stored} AS TEXT) LIKE '%nan'"]

    def double(self, value: float) -> str:
        text = super().double(value)  # Without an exponent it would be a DECIMAL.
        return text if math.isinf(value) or "e" in text else f"{text}e0"

    def date_at_most(self, name: str, microseconds: int) -> str:
        return f"EPOCH_US({self.name(name)}) <= {microseconds}"


WRITERS: dict[str, type[Writer]] = {"sqlite": SQLite, "postgresql": PostgreSQL, "duckdb": DuckDB}
