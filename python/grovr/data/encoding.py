"""From typed columns to the float64 matrix that forests and trees split on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd
import psutil

from grovr.core.arrays import Floats, TableLike
from grovr.core.columns import find, listing, matches, select, suggestion
from grovr.core.errors import InputError, LimitError
from grovr.core.files import Json
from grovr.core.levels import (
    as_category,
)
from grovr.data.column import MISSING, UNSEEN, Column, Feature, moment
from grovr.data.inputs import as_frame, has_column_names
from grovr.io.reading import check_size

__all__ = ["MISSING", "UNSEEN", "Column", "Encoding", "Feature", "moment"]


@dataclass(frozen=True)
class Encoding:
    """The columns that a model was fitted on. New data are matched to them by name."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, table: TableLike, *, categorical: Iterable[str] = ()) -> "Encoding":
        """Understand each column. `categorical` names columns, or patterns, that are categories.

        Numbers with stray text or codes for no answer, id-like text and columns with no values
        are refused.
        """
        frame = _named_frame(table)
        if frame.shape[1] == 0:
            raise InputError("There are no covariates. Give at least one column.")
        if len(frame) == 0:
            raise InputError("The data have no rows.")
        declared = set(select(frame, categorical)) if categorical else set()
        columns, named = [], has_column_names(table)
        for name, series in frame.items():
            series = as_category(series) if name in declared else series
            columns.append(Column.of(str(name), series, literal=not named))
            if named:
                columns[-1].refuse_coded_answers(series)
        return cls(tuple(columns))

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def match(self, table: TableLike, *, only: set[str] | None = None) -> dict[str, pd.Series]:
        """The table's column for each of ours, or for each of `only`. Arrays go by position."""
        frame, ours = _named_frame(table), [column.name for column in self.columns]
        if not has_column_names(table):
            if frame.shape[1] != len(ours):
                raise InputError(
                    f"The array has {frame.shape[1]} columns, but the model was fitted on "
                    f"{len(ours)}."
                )
            frame = frame.set_axis(ours, axis=1)
        needed = [name for name in ours if only is None or name in only]
        # A column that is one of ours by its exact name never stands in for another.
        spare = frame.columns.difference(ours)
        if absent := [name for name in needed if name not in frame and not matches(spare, name)]:
            hint = suggestion(spare, absent[0])
            raise InputError(
                f"The data lack columns that the model uses: {listing(absent)}."
                + (f" {hint}" if hint.endswith("?") else "")
            )
        return {name: frame[name if name in frame else find(spare, name)] for name in needed}

    def transform(
        self,
        table: TableLike,
        *,
        only: set[str] | None = None,
        cutoffs: Mapping[str, Sequence[float]] | None = None,
    ) -> Floats:
        """The matrix, with NaN for missing. Columns outside `only` are not needed and stay NaN.

        `cutoffs` are a rule's thresholds by column; see `Column.values`.
        """
        found = self.match(table, only=only)
        count = len(next(iter(found.values())) if found else as_frame(table))
        _check_room(count, len(self.features))
        matrix = np.empty((count, len(self.features)), order="F")
        start = 0
        for column in self.columns:
            if column.name in found:
                encoded = column.encode(found[column.name], (cutoffs or {}).get(column.name, ()))
                for offset, values in enumerate(encoded):
                    matrix[:, start + offset] = values
            else:
                matrix[:, start : start + len(column.features)] = np.nan
            start += len(column.features)
        return matrix

    def describe(self, table: TableLike) -> pd.DataFrame:
        """How each column is understood: its kind, missing rows, matrix columns and a summary."""
        found, rows = self.match(table), []
        for column in self.columns:
            series = found[column.name]
            missing = int(np.isnan(next(iter(column.encode(series)))).sum())
            rows.append((column.kind, missing, len(column.features), column.understood(series)))
        index = pd.Index(list(found), name="column")
        return pd.DataFrame(rows, index, ["kind", "missing", "features", "understood"])

    def to_dict(self) -> Json:
        saved = [asdict(column) for column in self.columns]
        return {"columns": [{k: v for k, v in each.items() if k != "rare"} for each in saved]}

    @classmethod
    def from_dict(cls, content: Json) -> "Encoding":
        try:
            return msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"Its columns are not described in full: {error}") from None


def _check_room(rows: int, features: int) -> None:
    what = "With a column for each level, the table of covariates"
    check_size(rows, features, what)
    # Past this, the system would end the process without a word.
    if (needed := 8 * rows * features) > 1e8 and needed > (
        free := psutil.virtual_memory().available
    ):
        raise LimitError(
            f"{what} needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is available. "
            "Merge levels, or use fewer columns or rows."
        )


def _named_frame(table: TableLike) -> pd.DataFrame:
    """The table with text names. An array's columns are X1, X2, … as in R."""
    frame = as_frame(table)
    if has_column_names(table):
        return frame.set_axis([str(name) for name in frame.columns], axis=1)
    return frame.set_axis([f"X{i + 1}" for i in range(frame.shape[1])], axis=1)
