"""The options that settle what a file leaves ambiguous, and the limits on its size."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Literal

from grovr.core.columns import name_key
from grovr.core.errors import InputError, LimitError
from grovr.core.options import Count, Help, Names, Options

MAX_TEXT_BYTES = 2 * 2**30
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 100_000

# The name of an index that holds row numbers as a spreadsheet or data viewer shows them.
FILE_ROW = "file row"
MISSING_MARKS = ("", "NA", ".", "#N/A", "NaN")
# The key in a frame's `attrs` of the marks declared missing, which a rule then remembers.
DECLARED_MISSING = "grovr_missing"

type Separator = Literal[",", ";", "tab", "\t", "|", ":", " ", "~", "^"]


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """How to read a file. Each field is also a command-line option and a key in a study's TOML.

    Rows are numbered from 1, as a spreadsheet shows them. A mark is `VALUE` or `COLUMN=VALUE`.
    """

    categorical: Annotated[
        Names, Help("Columns that are categories, whatever they hold.", "COLS")
    ] = ()
    numeric: Annotated[Names, Help("Labelled columns to use as their numeric codes.", "COLS")] = ()
    missing: Annotated[Names, Help("More missing marks, such as -99 or age=999.", "MARKS")] = ()
    not_missing: Annotated[Names, Help("Usual marks that are values, such as NA.", "MARKS")] = ()
    encoding: Annotated[str, Help("Of a text file, if it is not utf-8.", "NAME")] = "utf-8"
    separator: Annotated[Separator | None, Help("Or 'tab'.  [default: detected]")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("'.' or ','.  [default: detected]")] = None
    date_format: Annotated[str | None, Help("Such as %d/%m/%Y.", "FORMAT")] = None
    sheet: Annotated[str | None, Help("The sheet of a workbook.", "NAME")] = None
    header_row: Annotated[Count | None, Help("The row with the column names.", "N")] = None
    last_row: Annotated[Count | None, Help("The last row above any totals or notes.", "N")] = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        super().__post_init__()
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"Write date_format as in %d/%m/%Y; got {self.date_format!r}.")


def marks_for(column: object, declared: Iterable[str]) -> list[str]:
    """Those of the declared marks, each `VALUE` or `COLUMN=VALUE`, that apply to a column."""
    parts = (mark.rpartition("=") for mark in declared)
    return [value.strip() for name, _, value in parts if name_key(name) in ("", name_key(column))]


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"The table has {rows:,} rows and {columns:,} columns, and the limits are "
            f"{MAX_COLUMNS:,} columns and {MAX_CELLS:,} cells. Keep fewer of either."
        )
