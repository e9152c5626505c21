"""From a file's cells to typed columns: missing marks, numbers, booleans and dates."""

import re
from functools import cache, cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grovr.core.errors import InputError
from grovr.io.marks import marked, marks_for, without, without_exactly
from grovr.io.reading import MISSING_MARKS, SHEET_DAYS, Reading
from grovr.io.values import (
    DATE_LIKE,
    ISO_DATE,
    NO_FIGURE,
    are_sheet_days,
    cast_text,
    first_rows,
    in_arrow,
    in_utc,
    parse_iso_dates,
    to_floats,
)

# How `write_table` keeps a spreadsheet from running a cell.
ESCAPED = r"^'([=+\-@])"
SPACES = " \u00a0\u202f'’"
CURRENCY = r"[A-Z]{0,2}\$|[€£¥₹₩₦₱₽₪₺₫฿]|\b(?:USD|EUR|GBP|CHF)\b"
DATE_FORMATS = (
    *(mark.join(order) for mark in "/.-" for order in (["%d", "%m", "%Y"], ["%Y", "%m", "%d"])),
    *("%m/%d/%Y", "%m-%d-%Y", "%d%b%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y"),
    *("%b %d, %Y", "%B %d, %Y"),
)
TIME_FORMATS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


@cache
def _written_with(decimal: str) -> str:
    """A pattern for numbers with this decimal mark, and perhaps marks between thousands."""
    between = f"[{',' if decimal == '.' else '.'}{SPACES}]"
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{between}[0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"[+−-]?(?:{digits}|(?i:inf|infinity))"


class Cells:
    """Types the columns of one file. A column that fits no type stays text."""

    def __init__(self, raw: pd.DataFrame, reading: Reading, separator: str | None) -> None:
        self.raw, self.reading, self.separator = raw, reading, separator
        self.date_format = None if reading.date_format == SHEET_DAYS else reading.date_format
        self.found: set[str] = set()  # The declared marks that some cell has held.

    def text(self, cells: pd.Series) -> pd.Series:
        """The column with outer spaces trimmed and missing marks made missing."""
        marks = [mark for mark in MISSING_MARKS if mark not in self.reading.not_missing]
        if cells.dtype == "str":
            cells = cells.str.strip()
            if cells.str.startswith("'").any():
                cells = cells.str.replace(ESCAPED, r"\1", regex=True)
        return self.unmarked(without_exactly(cells, marks))

    def unmarked(self, cells: pd.Series) -> pd.Series:
        """The column with the declared marks made missing."""
        for mark in self.reading.missing:
            for value in marks_for(cells.name, [mark]):
                if (rows := marked(cells, value)).any():
                    self.found.add(mark)
                    cells = without(cells, rows)
        return cells

    def typed(self, cells: pd.Series) -> pd.Series:
        values = self._typed(cells)
        if self.reading.date_format != SHEET_DAYS or values.dtype.kind not in "iuf":
            return values
        if not are_sheet_days(cells.name, to_floats(values, "")):
            return values
        seconds = (values.astype(np.float64) * 86_400).round()
        return (pd.Timestamp("1899-12-30") + pd.to_timedelta(seconds, unit="s")).dt.as_unit("us")

    def _typed(self, cells: pd.Series) -> pd.Series:
        if cells.dtype != "str":
            return self.text(cells)
        if self.date_format and (dates := self._dates(self.text(cells))) is not None:
            return dates
        values = self._plain_numbers(cells)
        if values is None:
            values = self._parse(self.text(cells))
        return values if values.dtype == "str" else self.unmarked(values)

    def _parse(self, text: pd.Series) -> pd.Series:
        if (numbers := self._plain_numbers(text)) is not None:
            return numbers
        if _starts_with_iso_dates(text) and (dates := self._dates(text)) is not None:
            return dates
        # Words are told from figures on the first rows, so that long text columns cost little.
        sample = text.dropna().head(1000)
        if sample.str.lower().isin(["true", "false"]).all():
            lowered = text.str.lower()
            if lowered.dropna().isin(["true", "false"]).all():
                truth = lowered == "true"
                return truth.astype("boolean").mask(text.isna()) if text.hasnans else truth
        if not sample.str.contains(f"[0-9]|^{NO_FIGURE}$").any():
            return text
        figures = text.mask(text.str.fullmatch(NO_FIGURE) & ~text.isin(self.reading.not_missing))
        for parse in (self._plain_numbers, self._local_numbers, self._amounts, self._dates):
            if (values := parse(figures)) is not None:
                return values
        return text

    def _plain_numbers(self, text: pd.Series) -> pd.Series | None:
        """Numbers as a program writes them. Nearly every numeric column ends here."""
        numbers = _to_numbers(text)
        if numbers is None or numbers.dtype.kind != "f":
            return numbers
        mark = self.reading.decimal
        if mark == "." or (mark is None and not _all_match(text, _written_with(","))):
            return numbers
        if not text.str.contains(".", regex=False).any():
            return numbers
        return None if mark == "," or self._may_be_thousands(text) else numbers

    def _may_be_thousands(self, text: pd.Series) -> bool:
        """Whether the file leaves in doubt a column whose points all have three digits after."""
        if self.separator == ";" or "," in self._marks:
            return True
        # A program that writes 2.500 for two and a half would not write 950 beside it.
        uneven = text.str.fullmatch(r".*\..*0").any() and text.str.fullmatch("-?[0-9]+").any()
        return "." not in self._marks and bool(uneven or self.separator not in (",", None))

    def _amounts(self, text: pd.Series) -> pd.Series | None:
        """Money in one currency, or percentages as fractions, as a spreadsheet takes them."""
        sign = re.search(f"%|{CURRENCY}", " ".join(text.dropna().head(1000)))
        if sign is None:
            return None
        unit = rf"[{SPACES}]*{re.escape(sign[0])}[{SPACES}]*"
        bare = text.str.replace(unit, "", n=1, regex=True)
        if sign[0] == "%":
            # Without its sign, 12 could be 12% or 1200%.
            whole = (text.isna() | (text == "0") | text.str.endswith("%")).all()
            return self._local_numbers(bare, exponent="e-2") if whole else None
        # Accounts write a loss as (7), and nothing as a dash.
        bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True).replace("-", "0")
        return self._local_numbers(bare, money=True)

    def _local_numbers(
        self, text: pd.Series, *, money: bool = False, exponent: str = ""
    ) -> pd.Series | None:
        """Numbers with a decimal comma or marks between thousands."""
        marks = [m for m in self.reading.decimal or ".," if _all_match(text, _written_with(m))]
        if not marks:
            return None
        if self.reading.decimal is None and text.str.contains("[.,]").any():
            marks = [self._decimal_mark(text, marks, money=money)]
        between = f"[{',' if marks[0] == '.' else '.'}{SPACES}]"
        digits = text.str.replace(between, "", regex=True)
        return _to_numbers(digits.str.replace(",", ".").str.replace("−", "-") + exponent)

    def _decimal_mark(self, text: pd.Series, fitting: list[str], *, money: bool) -> str:
        marks, points = fitting, text.str.contains(".", regex=False).any()
        if len(fitting) == 2:
            # Money seldom has three decimals, so $1,200 needs no other number to settle it.
            marks = self._marks or ["."] * (money and not points and self.separator != ";")
        # Without semicolons, a comma elsewhere may only separate the items of a list.
        doubted = "." in self._marks or ("." in fitting and points)
        if len(marks) != 1 or (marks == [","] and self.separator != ";" and doubted):
            shown = first_rows(text, text.str.contains("[.,]").to_numpy())
            raise InputError(
                f"Column {text.name!r} has {shown}, and the file does not show which mark is the "
                "decimal one. Pass decimal=',' or decimal='.' to say."
            )
        return marks[0]

    @cached_property
    def _marks(self) -> list[str]:
        """The decimal marks that numbers near the top of the file show beyond doubt."""
        top = self.raw.head(max(10, 200_000 // self.raw.shape[1]))
        columns = [cells for _, cells in top.items() if cells.dtype == "str"]
        cells = pd.concat(columns, ignore_index=True).str.strip().str.strip("$€£¥% ")
        point, comma = (cells.str.fullmatch(_written_with(mark)) for mark in ".,")
        return ["."] * bool((point & ~comma).any()) + [","] * bool((comma & ~point).any())

    def _dates(self, text: pd.Series) -> pd.Series | None:
        if text.isna().all():
            return None
        if self.date_format:
            dates = _to_dates(text, self.date_format)
            # %Y%m%d would also take the number 202011 for a date.
            if dates.count() == text.count() and (
                not _all_match(text, "[0-9]+") or text.equals(dates.dt.strftime(self.date_format))
            ):
                return dates
        if _starts_with_iso_dates(text):
            dates = parse_iso_dates(text)
            return dates if dates.count() == text.count() else None
        if self.date_format or not _all_match(text, DATE_LIKE):
            return None
        first, readings = text.dropna().head(1), dict[str, pd.Series]()
        for form in (day + time for day in DATE_FORMATS for time in TIME_FORMATS):
            if _to_dates(first, form).count():
                dates = _to_dates(text, form)
                if dates.count() == text.count() and not any(map(dates.equals, readings.values())):
                    readings[form] = dates
        if len(readings) > 1:
            raise InputError(
                f"Column {text.name!r} has dates such as {first_rows(first, np.array([True]))}, "
                "which could have the day or the month first. Pass "
                + " or ".join(f"date_format='{form}'" for form in readings)
                + "."
            )
        return next(iter(readings.values()), None)


def _all_match(text: pd.Series, pattern: str) -> bool:
    cells = in_arrow(text)
    if not all(re.fullmatch(pattern, cell) for cell in cells[:20].drop_null().to_pylist()):
        return False
    return bool(pc.all(pc.match_substring_regex(cells, f"^(?:{pattern})$"), min_count=0).as_py())


def _starts_with_iso_dates(text: pd.Series) -> bool:
    return _all_match(text.dropna().head(20), ISO_DATE)


def _to_dates(text: pd.Series, form: str) -> pd.Series:
    try:
        dates = pd.to_datetime(text, format=form, errors="coerce", utc=True)
    except ValueError as error:
        raise InputError(f"date_format={form!r} is not a date format: {error}.") from None
    return in_utc(dates)


def _to_numbers(text: pd.Series) -> pd.Series | None:
    """Exact numbers. Digits that a number would alter, as in the id 007, stay as they are."""
    floats = cast_text(text, pa.float64())
    if floats is None:
        return None
    values = floats.to_numpy()
    numbers = pd.Series(values, text.index, name=text.name)
    if not (values == np.trunc(values)).all(where=~np.isnan(values)):
        return numbers
    long = (np.abs(values) >= 2**53).any()
    whole = cast_text(text, pa.int64())
    if whole is None:
        return text if long and _all_match(text, "-?[0-9]+") else numbers
    if text.str.match("0[0-9]").any():
        return text
    if whole.null_count and not long:
        return numbers
    exact = pd.Int64Dtype().__from_arrow__(whole) if whole.null_count else whole.to_numpy()  # type: ignore[attr-defined]
    return pd.Series(exact, text.index, name=text.name)
