"""From what users pass in to aligned float64 arrays, or to a message that names the fault."""

import warnings
from collections.abc import Hashable

import numpy as np
import pandas as pd
import pyarrow as pa

from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.levels import distinct_levels, labels_of, level_name
from grovr.data.codes import may_hold_codes, refuse_coded_answers
from grovr.data.treatment import treated_rows
from grovr.io.reading import FILE_ROW
from grovr.io.values import as_text, first_rows, to_floats, truth_values

__all__ = ["Rows", "as_frame", "as_series", "first_rows", "has_column_names", "to_floats"]

_NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}


def _from_arrow(column: pa.ChunkedArray) -> pd.Series:
    """An Arrow column in pandas, with no integer rounded for want of a missing value."""
    if pa.types.is_dictionary(column.type) and column.type.value_type == pa.string_view():
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string(), column.type.ordered))
    exact = _NULLABLE.get if column.null_count else None
    return column.to_pandas(date_as_object=False, types_mapper=exact).rename(None)  # type: ignore[no-any-return]


def has_column_names(table: TableLike) -> bool:
    fields = getattr(getattr(table, "dtype", None), "names", None)
    return hasattr(table, "columns") or isinstance(table, dict | pd.Series) or bool(fields)


def as_frame(table: TableLike, name: str = "X") -> pd.DataFrame:
    """A pandas, Arrow, polars or NumPy table as a DataFrame. Arrays get columns 0, 1, …"""
    if isinstance(table, pd.DataFrame):
        frame = table
    elif hasattr(table, "__arrow_c_stream__") and hasattr(table, "columns"):
        arrow = pa.table(table)
        frame = pd.DataFrame(dict(enumerate(map(_from_arrow, arrow.columns))))
        frame = frame.set_axis(arrow.column_names, axis=1)
    elif isinstance(table, pd.Series | dict | list | tuple) or hasattr(table, "__array__"):
        try:
            frame = _from_plain(table)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} is not a table of rows and columns: {error}.") from None
    else:
        raise InputTypeError(
            f"{name} must be a data frame, an Arrow table or a two-dimensional array; "
            f"got {type(table).__name__}."
        )
    names = pd.Index([str(column) for column in frame.columns])
    if names.has_duplicates:
        repeated = listing(names[names.duplicated()].unique())
        raise InputError(f"{name} has more than one column named {repeated}. Rename them.")
    return frame


def _from_plain(table: TableLike) -> pd.DataFrame:
    if isinstance(table, pd.Series | dict):
        return pd.DataFrame(table)
    if isinstance(table, list | tuple):
        np.ndim(table)  # Raises for ragged rows, which pandas would pad.
        return pd.DataFrame(list(table))
    return pd.DataFrame(np.asanyarray(table), copy=False).infer_objects()


def as_series(values: VectorLike, name: str) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    if isinstance(values, pa.Array) or (
        hasattr(values, "__arrow_c_stream__") and not hasattr(values, "columns")
    ):
        return _from_arrow(pa.chunked_array(values))
    if isinstance(values, pd.Index | pd.api.extensions.ExtensionArray | range):
        return pd.Series(values)
    if not hasattr(values, "__len__") or isinstance(values, str):
        raise InputTypeError(f"{name} must hold one value for each row; got {values!r}.")
    frame = as_frame(values, name)
    if frame.shape[1] != 1:
        raise InputError(f"{name} must be one column; it has {frame.shape[1]}.")
    return frame.iloc[:, 0].rename(frame.columns[0] if has_column_names(values) else None)


def _title(name: str, series: pd.Series) -> str:
    return f"{name} column {series.name!r}" if isinstance(series.name, str) else name


class Rows:
    """The rows of one call. Every other argument is aligned to them.

    pandas objects are matched on their index, and all else by position. When the table has no
    index, the first pandas argument supplies it.
    """

    def __init__(self, index: pd.Index, *, labelled: bool) -> None:
        self.index, self.labelled = index, labelled

    @classmethod
    def of(cls, table: TableLike) -> "Rows":
        if isinstance(table, pd.DataFrame | pd.Series):
            return cls(table.index, labelled=True)
        if isinstance(table, dict) and any(isinstance(v, pd.Series) for v in table.values()):
            return cls(as_frame(table).index, labelled=True)
        count = table.shape[0] if getattr(table, "shape", ()) else len(as_frame(table))
        return cls(pd.RangeIndex(count), labelled=False)

    def __len__(self) -> int:
        return len(self.index)

    def _order(self, given: object, index: pd.Index, name: str) -> Ints | slice:
        if len(index) != len(self):
            raise InputError(f"{name} has {len(index):,} rows, but the data have {len(self):,}.")
        if not isinstance(given, pd.Series | pd.DataFrame) or index.equals(self.index):
            self.labelled |= isinstance(given, pd.Series | pd.DataFrame)
            return slice(None)
        if not self.labelled:
            self.index, self.labelled = index, True
            return slice(None)
        if index.is_unique and self.index.is_unique:
            order = index.get_indexer(self.index)
            if (order >= 0).all():
                return order
        if index.name == self.index.name == FILE_ROW:  # Two files, with headers in different rows.
            return slice(None)
        raise InputError(
            f"The index of {name} does not match the data's, so its rows cannot be paired with "
            "them. Give both one index, or pass .to_numpy() to pair them by position."
        )

    def align(self, values: VectorLike, name: str) -> pd.Series:
        """One column in the order, and with the index, of these rows."""
        series = as_series(values, name)
        return series.iloc[self._order(values, series.index, name)].set_axis(self.index)

    def align_frame(self, table: TableLike, name: str) -> pd.DataFrame:
        frame = as_frame(table, name)
        return frame.iloc[self._order(table, frame.index, name)].set_axis(self.index)

    def numbers(self, values: VectorLike, name: str, *, allow_missing: bool = False) -> Floats:
        """Finite numbers, or NaN too when `allow_missing`. Yes and no are 1 and 0.

        Codes that may stand for no answer are refused.
        """
        series = self.align(values, name)
        numbers = self._finite(series, _title(name, series), allow_missing=allow_missing)
        if truth_values(series) is None:
            refuse_coded_answers(series, numbers, _title(name, series))
        return numbers

    @staticmethod
    def _finite(series: pd.Series, title: str, *, allow_missing: bool = False) -> Floats:
        numbers = truth_values(series)
        if numbers is None:
            numbers = to_floats(series, title)
        elif labels_of(series) and (np.abs(to_floats(series, title) - numbers) > 0).any():
            warnings.warn(
                f"{title} is read by its labels, with yes as 1 and no as 0. Name it in numeric= to "
                "use its codes instead.",
                GrovrWarning,
                stacklevel=2,
            )
        faulty = np.isinf(numbers) if allow_missing else ~np.isfinite(numbers)
        if faulty.any():
            raise InputError(
                f"{title} must hold finite numbers, but has {first_rows(series, faulty)}. "
                "Correct or drop those rows."
            )
        return numbers

    def matrix(self, table: TableLike, name: str) -> tuple[Floats, list[Hashable]]:
        """A matrix of finite numbers, with its column labels."""
        frame = self.align_frame(table, name)
        if frame.shape[1] == 0:
            raise InputError(f"{name} has no columns.")
        if all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in set(frame.dtypes)):
            matrix = np.array(frame.to_numpy(dtype=np.float64), order="C")
            if np.isfinite(matrix).all():
                for position in np.flatnonzero(may_hold_codes(matrix)).tolist():
                    self.numbers(frame.iloc[:, position], name)
                return matrix, list(frame.columns)
        columns = [self.numbers(column, name) for _, column in frame.items()]
        return np.column_stack(columns), list(frame.columns)

    def complete(self, values: VectorLike, name: str) -> pd.Series:
        """One column of any type with no missing value."""
        series = self.align(values, name)
        missing = (as_text(series) if series.dtype.kind == "O" else series).isna().to_numpy()
        if missing.any():
            raise InputError(
                f"{_title(name, series)} is missing in {missing.sum():,} rows, first in row "
                f"{series.index[missing][0]}. Fill in or drop those rows."
            )
        return series

    def weights(self, values: VectorLike | None, name: str = "Weight") -> Floats | None:
        if values is None:
            return None
        series = self.align(values, name)
        weights = self._finite(series, _title(name, series))
        if (weights < 0).any():
            raise InputError(
                f"{_title(name, series)} must not be negative, but has "
                f"{first_rows(series, weights < 0)}."
            )
        if not weights.any():
            raise InputError(f"{_title(name, series)} is zero in every row.")
        return weights

    def clusters(self, values: VectorLike | None, name: str = "Cluster") -> Ints | None:
        """Cluster ids as codes 0, 1, … in the ids' sorted order, as R's factor() gives.

        Numbers sort as numbers, even when stored as text, and labelled ids by their codes.
        """
        if values is None:
            return None
        series = self.complete(values, name)
        title = _title(name, series)
        if labels_of(series):
            series = pd.Series(to_floats(series, title), self.index)
        if series.dtype.kind == "f":
            numbers = np.abs(self._finite(series, title))
            if (rounded := numbers >= (2**24 if series.dtype == np.float32 else 2**53)).any():
                raise InputError(
                    f"{title} holds ids too long for its floating-point type, so that different "
                    f"ids may have merged: {first_rows(series, rounded)}. Store them as text."
                )
        if series.dtype.kind != "O":
            return pd.factorize(series, sort=True)[0]
        codes, ids = distinct_levels(series)
        if merged := len(set(map(level_name, series.unique()))) - len(ids):
            warnings.warn(
                f"{title} has {merged:,} ids that differ from another only in letter case, and "
                "each is taken as the same cluster. Name it in case_sensitive= if they differ.",
                GrovrWarning,
                stacklevel=2,
            )
        return codes

    def treatment(
        self,
        values: VectorLike,
        name: str = "Treatment",
        *,
        treated: object = None,
        control: object = None,
        allow_continuous: bool = False,
        allow_other: bool = False,
    ) -> Floats:
        """1 for treated rows and 0 for controls.

        0/1, true/false and yes/no need no `treated`. With `allow_other`, rows that are missing
        or in neither chosen arm are NaN. With `allow_continuous`, numbers with more than two
        values pass as they are.
        """
        series = self.align(values, name) if allow_other else self.complete(values, name)
        title = _title(name, series)
        named = treated is not None or control is not None
        if allow_continuous and not named and series.dtype.kind in "iuf" and series.nunique() > 2:
            return self.numbers(series, name)
        return treated_rows(
            series, title, treated=treated, control=control, allow_other=allow_other
        )
