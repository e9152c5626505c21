"""What a table's file or its user said about its columns. It travels in the frame's `attrs`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import pandas as pd

from grovr.core.columns import find
from grovr.core.files import Json

KEY = "grovr"


class Notes(dict[str, Any]):
    """`titles`, `units`, `missing`, `numeric` and `reading`. Never changed once it is made."""

    # Not an item, so that it is never saved, and tables from two files keep their notes when
    # they are stacked.
    sources: tuple[Path, ...] = ()

    def __deepcopy__(self, memo: object) -> Self:
        return self  # pandas copies attrs at every step, which is slow for a wide survey.


def notes_of(table: object) -> Json:
    notes: Json = table.attrs.get(KEY, {}) if isinstance(table, pd.DataFrame | pd.Series) else {}
    return notes


def with_notes(frame: pd.DataFrame, source: Path | None = None, **added: Any) -> pd.DataFrame:
    """The frame with these lists and mappings added to its notes."""
    notes = Notes(notes_of(frame))
    notes.sources = sources_of(frame) + ((source,) if source else ())
    for key, value in added.items():
        if isinstance(value, Mapping) and value:
            notes[key] = {**notes.get(key, {}), **value}
        elif value:
            notes[key] = list(dict.fromkeys([*notes.get(key, ()), *value]))
    frame = frame.copy(deep=False)
    frame.attrs[KEY] = notes
    return frame


def with_titles(
    frame: pd.DataFrame,
    titles: Mapping[str, str] | None = None,
    units: Mapping[str, str] | None = None,
) -> pd.DataFrame:
    """The frame with words for its columns, which take the place of its file's labels."""
    names = [str(name) for name in frame.columns]
    given = {"titles": titles or {}, "units": units or {}}
    found = {key: {find(names, n): str(w) for n, w in said.items()} for key, said in given.items()}
    return with_notes(frame, None, **found)


def title_of(series: pd.Series) -> str | None:
    return notes_of(series).get("titles", {}).get(str(series.name)) or None


def unit_of(series: pd.Series) -> str | None:
    return notes_of(series).get("units", {}).get(str(series.name)) or None


def is_declared_numeric(series: pd.Series) -> bool:
    return str(series.name) in notes_of(series).get("numeric", ())


def reading_of(table: object) -> Json:
    """The reading options that were not left at their defaults."""
    return dict(notes_of(table).get("reading", {}))


def sources_of(table: object) -> tuple[Path, ...]:
    """The files that a table was read from."""
    return getattr(notes_of(table), "sources", ())
