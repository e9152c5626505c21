"""The options that settle what a file leaves ambiguous, and the limits on its size."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

from grovr.core.columns import listing, name_key
from grovr.core.errors import InputError, LimitError
from grovr.core.files import Json

MAX_TEXT_BYTES = 2 * 2**30
MAX_CELLS = 1_000_000_000
MAX_COLUMNS = 100_000

# The name of an index that holds row numbers as a spreadsheet or data viewer shows them.
FILE_ROW = "file row"
MISSING_MARKS = ("", "NA", ".", "#N/A", "NaN")
# The key in a frame's `attrs` of the marks declared missing, which a rule then remembers.
DECLARED_MISSING = "grovr_missing"


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read a file. Each field is also a command-line option and a key in a study's TOML.

    Rows are numbered from 1, as a spreadsheet shows them. `missing` adds marks for a missing
    value, each as `VALUE` or `COLUMN=VALUE`, and `not_missing` takes usual ones away.
    `categorical` columns are categories whatever they hold, and `numeric` ones are read as
    their codes rather than their value labels.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_format: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    last_row: int | None = None
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    numeric: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():
                several = [value] if isinstance(value, str | int | float) else value or ()
                object.__setattr__(self, field.name, tuple(map(str, several)))
            elif value is None and field.default is None:
                continue
            elif field.name.endswith("_row"):
                if type(value) is not int or value < 1:
                    raise InputError(f"{field.name} must be a row number from 1; got {value!r}.")
            elif not isinstance(value, str):
                raise InputError(f"{field.name} must be text; got {value!r}.")
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and self.separator not in list(",;\t|: ~^"):
            raise InputError(
                f"The separator must be 'tab', a space or one of , ; | : ~ ^; "
                f"got {self.separator!r}."
            )
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"Write date_format as in %d/%m/%Y; got {self.date_format!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be '.' or ','; got {self.decimal!r}.")

    @classmethod
    def from_dict(cls, content: Json) -> "Reading":
        """The options from keywords or a TOML table. Unknown keys are refused."""
        known = [field.name for field in fields(cls)]
        if unknown := [key for key in content if key not in known]:
            raise InputError(
                f"Unknown reading option {listing(unknown)}. The options are {', '.join(known)}."
            )
        return cls(**content)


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
