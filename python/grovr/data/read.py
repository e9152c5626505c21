"""The one reader behind every command."""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from grovr.core.columns import select
from grovr.core.errors import GrovrError, GrovrWarning, InputError
from grovr.core.files import Json, PathLike
from grovr.core.levels import is_number, labels_of, level_name
from grovr.data.declared import check_marks, settled
from grovr.data.duplicates import duplication, refuse_duplicated
from grovr.data.encoding import Encoding
from grovr.data.inputs import as_series
from grovr.data.notes import with_notes
from grovr.io.cells import ESCAPED, Cells
from grovr.io.delimited import read_delimited
from grovr.io.formats import READERS
from grovr.io.reading import FILE_ROW, MISSING_MARKS, check_size
from grovr.io.reading import Reading as Reading
from grovr.io.workbook import read_excel
from grovr.io.write import write_table as write_table

# None stands for an option that was not given, and is passed over.
type Names = Iterable[str | None]

NOT_TABLES = {".json", ".jsonl", ".npy", ".npz", ".pkl", ".rda", ".rdata", ".sas7bcat", ".zip"}


def read_table(
    path: PathLike,
    *,
    columns: Names | None = None,
    text_columns: Names = (),
    reading: Reading | None = None,
    file_rows: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, Feather, Excel, Stata, SPSS, SAS or .rds file as typed columns.

    Only `columns` (names or patterns) and `text_columns` are typed and returned, so a fault in
    any other does no harm. `text_columns` are ids, which are never parsed as numbers. `options`
    are the fields of `Reading`, and override those of `reading`. With `file_rows`, the index
    holds the row numbers that a spreadsheet shows, so that later messages point into the file.
    """
    reading = Reading.from_dict((reading or Reading()).to_dict() | options)
    ids = _given(text_columns)
    wanted = None if columns is None else [*_given(columns), *ids]
    frame = open_table(path, reading, needs=wanted, whole=False).typed(wanted, text_columns=ids)
    return frame if file_rows else frame.reset_index(drop=True)


@dataclass(frozen=True)
class RawTable:
    """A file's cells as they are stored, indexed by row number. Row names are the column ''."""

    path: Path
    cells: pd.DataFrame
    reading: Reading
    separator: str | None
    about: Json = field(default_factory=dict)  # The file's own `titles` and `missing` marks.

    @property
    def names(self) -> list[str]:
        return _tidy(self.cells.columns)

    def typed(self, columns: list[str] | None, *, text_columns: Iterable[str] = ()) -> pd.DataFrame:
        """These columns, for an analysis: repeated rows and mistyped marks are refused."""
        parser = Cells(self.cells, self.reading, self.separator)
        frame = self._typed(parser, columns, text_columns)
        with _blaming(self.path):
            check_marks(parser, self.names)
            if not self.reading.keep_duplicates:
                refuse_duplicated(self.cells)
        return frame

    def _typed(self, parser: Cells, columns: list[str] | None, ids: Iterable[str]) -> pd.DataFrame:
        names, reading = self.names, parser.reading
        positions = {name: position for position, name in enumerate(names)}
        with _blaming(self.path):
            select(names, reading.columns)
            as_text = {*select(names, [*ids, *reading.categorical, *reading.case_sensitive])}
            chosen = filter(None, names) if columns is None else select(names, columns)
            typed = {}
            for name in select(names, chosen):  # A second time, to refuse repeated names.
                cells = self.cells.iloc[:, positions[name]].rename(name)
                if isinstance(cells.dtype, pd.ArrowDtype):
                    cells = as_series(pa.array(cells), name).set_axis(cells.index).rename(name)
                plain = name in as_text
                typed[name] = parser.text(cells) if plain else parser.typed(_unless_declared(cells))
            frame = settled(pd.DataFrame(typed, index=self.cells.index), reading, names)
        return with_notes(frame, self.path.absolute(), **self.about)

    def typed_for(self, encoding: Encoding, *, only: set[str] | None = None) -> pd.DataFrame:
        """A fitted model's columns, or `only` some, typed as it needs and named as it does."""
        found = encoding.match(pd.DataFrame(columns=list(dict.fromkeys(self.names))), only=only)
        names = {ours: str(series.name) for ours, series in found.items()}
        columns = [column for column in encoding.columns if column.name in names]
        levelled = [names[column.name] for column in columns if column.levels]
        measured = [names[column.name] for column in columns if not column.levels]
        marks = [f"{names[c.name]}={mark}" for c in columns for mark in c.missing_marks]
        # The model knows whether NA is one of its levels, so those cells reach it as they are.
        literal = replace(self.reading, not_missing=MISSING_MARKS)
        marked = replace(self.reading, missing=(*self.reading.missing, *marks))
        words = self._typed(Cells(self.cells, literal, self.separator), levelled, levelled)
        numbers = self._typed(Cells(self.cells, marked, self.separator), measured, ())
        if not self.reading.keep_duplicates and (repeated := duplication(self.cells)):
            warnings.warn(f"In '{self.path}': {repeated}", GrovrWarning, stacklevel=2)
        typed = {ours: (words if name in words else numbers)[name] for ours, name in names.items()}
        vouched = [
            ours for ours, name in names.items() if name in select(self.names, marked.numeric)
        ]
        return with_notes(pd.DataFrame(typed, self.cells.index), numeric=vouched)


def open_table(
    path: PathLike, reading: Reading, *, needs: list[str] | None = None, whole: bool = True
) -> RawTable:
    """Load a file without typing it.

    The columns that the caller `needs` pick a workbook's sheet. Unless `whole`, formats that can
    do so load no others.
    """
    path = Path(path).expanduser()
    if str(path) != "-" and (not path.exists() or path.is_dir()):
        raise InputError(f"There is no file '{path}'.")

    suffix, separator = path.suffix.lower(), None

    def choose(stored: list[str]) -> list[str]:
        if needs is None or (whole and READERS[suffix] is not read_excel):
            return stored
        names = _tidy(stored)
        chosen = set(select(names, [*needs, *reading.columns]))
        return [s for s, name in zip(stored, names, strict=True) if name in chosen] or stored[:1]

    with _blaming(path):
        if suffix in NOT_TABLES or Path(path.stem).suffix.lower() in READERS:
            raise InputError(
                f"This kind of file ({''.join(path.suffixes)}) is not read. Unpack it, or save it "
                "as CSV, Parquet, Feather, Excel, Stata, SPSS, SAS or .rds."
            )
        try:
            if suffix in READERS:
                cells = READERS[suffix](path, reading, choose)
            else:
                cells, separator = read_delimited(path, reading)
        except (GrovrError, ImportError, MemoryError):
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(f"It cannot be read as a {suffix or 'text'} file: {error}") from error
        if cells.empty:
            raise InputError("The table has no rows of data.")
        check_size(*cells.shape)
    about, cells.attrs = {str(key): value for key, value in cells.attrs.items()}, {}
    return RawTable(path, cells.rename_axis(FILE_ROW), reading, separator, about)


def one_record(pairs: list[tuple[str, str]], reading: Reading, source: str) -> RawTable:
    """Names and values that were typed, to be read as a text file's cells would be."""
    names, values = [name for name, _ in pairs], [value for _, value in pairs]
    return RawTable(Path(source), pd.DataFrame([values], [1], names, dtype="str"), reading, ",")


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise type(error)(f"In '{path}': {error}") from error.__cause__


def _given(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else [name for name in names if name is not None]


def _tidy(stored: Iterable[str]) -> list[str]:
    names = [re.sub(ESCAPED, r"\1", name.strip()) for name in stored]
    return [name or (f"column {i + 1}" if i else "") for i, name in enumerate(names)]


def _unless_declared(cells: pd.Series) -> pd.Series:
    """A factor of plain words as text: R and Arrow make factors of any text, however dirty."""
    if not isinstance(cells.dtype, pd.CategoricalDtype) or cells.dtype.ordered or labels_of(cells):
        return cells
    numbered = all(is_number(level_name(level)) for level in cells.cat.categories)
    return cells if numbered else cells.astype("str")
