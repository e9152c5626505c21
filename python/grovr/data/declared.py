"""What a user says of a table's columns, whether it comes from a file or is already in memory."""

import difflib
import warnings
from collections.abc import Iterable, Mapping

import pandas as pd

from grovr.core.arrays import TableLike
from grovr.core.columns import select
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import as_category, ignoring_case, keeping_case, level_key
from grovr.core.options import Names
from grovr.data.inputs import as_frame
from grovr.data.notes import with_notes, with_titles
from grovr.io.cells import Cells
from grovr.io.marks import marked, marks_for, spans_of
from grovr.io.reading import Reading
from grovr.io.values import to_floats

MOST_WORDS_COMPARED = 1000


def declare(
    table: TableLike,
    *,
    missing: Names = (),
    numeric: Names = (),
    categorical: Names = (),
    case_sensitive: Names = (),
    ignore_case: Names = (),
    keep_duplicates: bool = False,
    titles: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """A copy of a table in memory, as `read_table` would give it with the same options.

    `titles` and `units` give words for columns, which rules, figures and tables then use.
    """
    reading = Reading(
        missing=missing,
        numeric=numeric,
        categorical=categorical,
        case_sensitive=case_sensitive,
        ignore_case=ignore_case,
        keep_duplicates=keep_duplicates,
    )
    frame = as_frame(table, "The table").rename(columns=str)
    names, parser = list(frame.columns), Cells(frame, reading, None)
    select(names, reading.columns)
    for name in names if reading.missing else ():
        frame[name] = parser.unmarked(frame[name])
    check_marks(parser, names)
    return with_titles(settled(frame, reading, names), titles, units)


def settled(frame: pd.DataFrame, reading: Reading, names: list[str]) -> pd.DataFrame:
    """Typed columns with the options that name them applied. `names` are all the table's."""

    def chosen(patterns: Iterable[str]) -> list[str]:
        return [name for name in select(names, patterns) if name in frame]

    for name in chosen(reading.ignore_case):
        frame[name] = ignoring_case(frame[name])
    for name in chosen(reading.case_sensitive):
        frame[name] = keeping_case(frame[name])
    for name in chosen(reading.categorical):
        frame[name] = as_category(frame[name])
    for name in chosen(reading.numeric):
        if frame[name].dtype.kind != "f":
            frame[name] = to_floats(frame[name], f"Column {name!r}")
    numeric = select(names, reading.numeric)
    return with_notes(frame, missing=reading.missing, numeric=numeric, reading=reading.given)


def check_marks(parser: Cells, names: list[str]) -> None:
    """Refuse a mark that looks mistyped, and warn of any other that no cell holds."""
    for mark in parser.reading.missing:
        value = mark.rpartition("=")[2].strip()
        named = zip(names, parser.raw.items(), strict=True)
        columns = [cells for name, (_, cells) in named if marks_for(name, [mark])]
        if mark in parser.found or any(marked(cells, value).any() for cells in columns):
            continue
        for cells in () if spans_of([value]) else columns:
            spelt = cells.astype("str").dropna().unique()[:MOST_WORDS_COMPARED]
            words = {level_key(word): word for word in spelt}
            if near := difflib.get_close_matches(level_key(value), words, n=1, cutoff=0.8):
                raise InputError(
                    f"No cell holds the missing mark {value!r}. Did you mean {words[near[0]]!r}, "
                    f"in column {cells.name!r}? Correct it in missing=, or leave it out."
                )
        warnings.warn(f"No cell holds the missing mark {mark!r}.", GrovrWarning, stacklevel=3)
