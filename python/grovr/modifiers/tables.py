"""From the tables that users hold to labelled numeric columns with a row for each unit."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from grovr.core.arrays import Ints, TableLike, VectorLike
from grovr.core.columns import matches
from grovr.core.errors import InputError
from grovr.data.codes import may_hold_codes, refuse_coded_answers
from grovr.data.encoding import Column
from grovr.data.inputs import Rows, as_frame, as_series
from grovr.modifiers.ids import locate
from grovr.modifiers.trial import Matrix

type Labels = NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Candidates:
    """A table of candidates that needs column names, or that is measured per site.

    Attributes:
        values: A data frame, an array or a SciPy sparse matrix.
        names: A label for each column. By default a frame's own, or else 0, 1, …
        ids: The site that each row of `values` describes. By default a frame's column named as
            the key is, or else its index, or else 0, 1, …
        key: The site of each row of the trial. Without it, `values` has the trial's rows.
    """

    values: TableLike
    _: KW_ONLY
    names: Sequence[Hashable] | None = None
    ids: VectorLike | None = None
    key: VectorLike | None = None


@dataclass(frozen=True, eq=False)
class Columns:
    """Numeric columns, NaN where missing, with their labels and the labels of their sources."""

    values: Matrix
    labels: Labels
    sources: Labels
    sites: Ints | None = None
    # How the values of a lone date or ordered column are named.
    kind: Column | None = None

    def take(self, columns: Ints) -> "Columns":
        if len(columns) == len(self.labels):
            return self
        labels, sources = self.labels[columns], self.sources[columns]
        return replace(self, values=self.values[:, columns], labels=labels, sources=sources)

    def take_rows(self, rows: Ints) -> "Columns":
        sites = None if self.sites is None else self.sites[rows]
        return replace(self, values=self.values[rows], sites=sites)


def as_tables(Z: Any) -> list[Candidates]:
    """One table, or a list of tables whose columns compete in one pool."""
    several = isinstance(Z, list | tuple) and any(
        isinstance(part, Candidates | pd.Series) or len(getattr(part, "shape", ())) == 2
        for part in Z
    )
    parts = Z if several else [Z]
    return [part if isinstance(part, Candidates) else Candidates(part) for part in parts]


def rows_of(tables: list[Candidates]) -> Rows:
    first = tables[0]
    if first.key is not None:
        return Rows.of(first.key)
    if not sparse.issparse(first.values):
        as_frame(first.values, "Z")  # So that a wrong kind of object is refused by its own name.
    return Rows.of(first.values)


def read(table: Candidates, rows: Rows) -> list[Columns]:
    """The table's columns in the order of `rows`."""
    values: Any = table.values if sparse.issparse(table.values) else as_frame(table.values, "Z")
    if values.ndim != 2:
        raise InputError("Sparse candidates must have two dimensions: rows and columns.")
    key, ids = None if table.key is None else rows.complete(table.key, "Key"), table.ids
    if key is not None and isinstance(key.name, str) and hasattr(values, "columns"):
        for name in matches(values, key.name) if ids is None else []:
            ids, values = values[name], values.drop(columns=name)
    names = getattr(values, "columns", range(values.shape[1]))
    labels = _labels(names if table.names is None else table.names)
    if len(labels) != values.shape[1]:
        raise InputError(f"There are {len(labels):,} names for {values.shape[1]:,} candidates.")
    sites = None
    if key is not None:
        ids = getattr(values, "index", range(values.shape[0])) if ids is None else ids
        if len(ids := pd.Index(as_series(ids, "ids"))) != values.shape[0]:
            raise InputError(
                f"There are {len(ids):,} ids for {values.shape[0]:,} rows of candidates."
            )
        sites = locate(key, ids, "row of candidates")
        used, sites = np.unique(sites, return_inverse=True)
        values = values.tocsr()[used] if sparse.issparse(values) else values.iloc[used]
    elif table.ids is not None:
        raise InputError("Candidates with ids need key=, the site of each row of the trial.")
    elif not sparse.issparse(values) and Rows.of(table.values).labelled:
        values = rows.align_frame(values, "Z")
    elif values.shape[0] != len(rows):
        raise InputError(
            f"The candidates have {values.shape[0]:,} rows, but the data have {len(rows):,}. "
            "Candidates measured per site need a key."
        )
    parts = (
        [Columns(values, labels, labels)] if sparse.issparse(values) else _encode(values, labels)
    )
    found = [part for part in parts if len(part.labels)]
    return found if sites is None else [replace(p.take_rows(sites), sites=sites) for p in found]


def _labels(names: Any) -> Labels:
    names = names.tolist() if hasattr(names, "tolist") else names
    return np.fromiter(names, dtype=object)


def _encode(frame: pd.DataFrame, labels: Labels) -> Iterator[Columns]:
    """Numbers as one matrix, and each text column as sparse indicators of its levels."""
    kinds = [
        "sparse" if isinstance(dtype, pd.SparseDtype) and dtype.fill_value == 0 else dtype.kind
        for dtype in frame.dtypes
    ]
    numeric, stored = np.isin(kinds, list("biuf")), np.isin(kinds, ["sparse"])
    numbers = frame if numeric.all() else frame.loc[:, numeric]
    matrix = numbers.to_numpy(dtype=np.float64)
    for position in np.flatnonzero(may_hold_codes(matrix)).tolist():
        series = numbers.iloc[:, position]
        refuse_coded_answers(series, matrix[:, position], f"Column {series.name!r}", covariate=True)
    yield Columns(matrix, labels[numeric], labels[numeric])
    if stored.any():
        yield Columns(frame.loc[:, stored].sparse.to_coo().tocsc(), labels[stored], labels[stored])  # type: ignore[attr-defined]
    for position in np.flatnonzero(~numeric & ~stored).tolist():
        series, source = frame.iloc[:, position], labels[position : position + 1]
        if not series.count():
            yield Columns(np.full((len(frame), 1), np.nan), source, source)
            continue
        column = Column.of(str(source[0]), series)
        column.refuse_coded_answers(series)
        if column.kind != "category":
            yield Columns(np.column_stack([*column.encode(series)]), source, source, kind=column)
            continue
        # Missing is the last level. Of two levels and no more, the second says it all.
        names = [f"{column.name}={level}" for level in column.levels]
        names += [f"{column.name} is missing"] * column.has_missing
        codes = column.level_codes(series) % len(names)
        levels = sparse.csc_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
        indicators = Columns(levels, _labels(names), np.repeat(source, len(names)))
        yield indicators.take(np.arange(len(names) == 2, len(names)))
