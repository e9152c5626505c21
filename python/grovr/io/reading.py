"""The options that settle what a file leaves ambiguous, and the limits on its size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from grovr.core.columns import select
from grovr.core.errors import InputError, LimitError
from grovr.core.files import Json
from grovr.core.options import Count, Help, Names, Options

MAX_TEXT_BYTES = 2 * 2**30
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 100_000
MAX_SHEET_CELLS = 30_000_000

# The name of an index that holds row numbers as a spreadsheet or data viewer shows them.
FILE_ROW = "file row"
MISSING_MARKS = ("", "NA", ".", "#N/A", "NaN")

SHEET_DAYS = "excel"  # The date format in which 45292 is 1 January 2024.
SEPARATORS = list(",;\t|: ~^")


@dataclass(frozen=True, kw_only=True)
class Reading(Options):
    """How to read a file. Each field is also a command-line option and a key in a study's TOML.

    Rows are numbered from 1, as a spreadsheet shows them. A mark is `VALUE` or `COLUMN=VALUE`,
    and its value may be a range, `LOW..HIGH`.
    """

    categorical: Annotated[
        Names, Help("Columns that are categories, whatever they hold.", "COLS")
    ] = ()
    numeric: Annotated[Names, Help("Columns whose codes are amounts, as they stand.", "COLS")] = ()
    missing: Annotated[Names, Help("More missing marks, such as -99 or age=999.", "MARKS")] = ()
    not_missing: Annotated[Names, Help("Usual marks that are values, such as NA.", "MARKS")] = ()
    case_sensitive: Annotated[Names, Help("Columns in which AA and aa differ.", "COLS")] = ()
    ignore_case: Annotated[Names, Help("Columns in which AA and aa are the same.", "COLS")] = ()
    keep_duplicates: Annotated[bool, Help("Accept a file whose rows are all repeated.")] = False
    encoding: Annotated[str, Help("Of a text file, such as windows-1252.", "NAME")] = "utf-8"
    separator: Annotated[str | None, Help("Or 'tab'.  [default: detected]", "CHAR")] = None
    decimal: Annotated[Literal[".", ","] | None, Help("The decimal mark, if in doubt.")] = None
    date_format: Annotated[str | None, Help("Such as %d/%m/%Y, or excel.", "FORMAT")] = None
    sheet: Annotated[str | None, Help("The sheet of a workbook.", "NAME")] = None
    header_row: Annotated[Count | None, Help("The row with the column names.", "N")] = None
    last_row: Annotated[Count | None, Help("The last row above any totals or notes.", "N")] = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        # As in the shell and in messages, 'y=8,y=9' is two marks.
        if isinstance(self.missing, str) and all("=" in m for m in self.missing.split(",")):
            object.__setattr__(self, "missing", self.missing.split(","))
        super().__post_init__()
        if self.separator not in (None, *SEPARATORS):
            raise InputError(
                f"separator must be 'tab', a space or one of , ; | : ~ ^; got {self.separator!r}."
            )
        if self.date_format not in (None, SHEET_DAYS) and "%" not in str(self.date_format):
            raise InputError(f"Write date_format as in %d/%m/%Y; got {self.date_format!r}.")

    @property
    def columns(self) -> list[str]:
        """The names and patterns of columns that the options mention."""
        marked = [name for mark in self.missing if (name := mark.rpartition("=")[0])]
        return [*self.categorical, *self.numeric, *self.case_sensitive, *self.ignore_case, *marked]

    @property
    def given(self) -> Json:
        """The options that are not at their defaults."""
        usual = Reading().to_dict()
        return {name: value for name, value in self.to_dict().items() if value != usual[name]}

    def about(self, columns: Sequence[str]) -> "Reading":
        """The options that bear on these columns, with no word of any other."""
        lists = {
            option: [c for name in getattr(self, option) for c in _among(columns, name)]
            for option in ("categorical", "numeric", "case_sensitive", "ignore_case")
        }
        marks = (mark.rpartition("=") for mark in self.missing)
        missing = [f"{n}{is_}{mark}" for n, is_, mark in marks if not n or _among(columns, n)]
        return Reading.from_dict(self.to_dict() | lists | {"missing": missing})

    def updated(self, options: Json) -> "Reading":
        """With more options. A list is added to, and any other option is replaced."""
        ours, new = self.to_dict(), Reading.from_dict(options).to_dict()
        lists = {name: ours[name] + new[name] for name in options if isinstance(new[name], list)}
        return Reading.from_dict(ours | options | lists)


def _among(columns: Sequence[str], pattern: str) -> list[str]:
    try:
        return select(columns, [pattern])
    except InputError:
        return []


def check_size(rows: int, columns: int, what: str = "The table") -> None:
    if columns > MAX_COLUMNS:
        raise LimitError(
            f"{what} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer."
        )
    if rows * columns > MAX_CELLS:
        raise LimitError(
            f"{what} has {rows:,} rows and {columns:,} columns, and the limit is {MAX_CELLS:,} "
            "cells. Keep fewer of either."
        )
