"""Embeddings from arrays, tables, files and streams, as one matrix that may stay on disk."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from grovr.core.arrays import Ints
from grovr.core.columns import find, listing, matches, select
from grovr.core.errors import InputError
from grovr.data.inputs import as_frame
from grovr.data.read import read_table
from grovr.io.values import to_floats
from grovr.modifiers.archive import load_candidates
from grovr.modifiers.ids import locate

type Singles = NDArray[np.float32]

BLOCK_ROWS, BLOCK_CELLS = 2048, 2**23


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A row of `values` for each observation. Arrays have neither `ids` nor `columns`."""

    values: NDArray[Any] | sparse.csr_array
    ids: pd.Index | None = None
    columns: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        if self.values.ndim != 2 or self.values.dtype.kind not in "biuf" or 0 in self.values.shape:
            raise InputError(
                "Embeddings must be numbers, with a row for each observation and a column for "
                f"each dimension; got shape {self.values.shape} of {self.values.dtype}."
            )

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @property
    def index(self) -> pd.Index:
        """The ids, or else positions from 0."""
        return pd.RangeIndex(len(self), name="id") if self.ids is None else self.ids

    def rows(self, positions: Ints | slice) -> Singles:
        rows: Any = self.values[positions]
        return np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float32, order="C")

    def blocks(self) -> Iterator[Singles]:
        """Every row, a block at a time, checked to be finite."""
        step = min(BLOCK_ROWS, BLOCK_CELLS // self.values.shape[1] + 1)
        for start in range(0, len(self), step):
            span = slice(start, start + step)
            block = self.rows(span)
            if not (finite := np.isfinite(block).all(axis=1)).all():
                raise InputError(
                    f"The embeddings of {listing(self.index[span][~finite])} have missing or "
                    "infinite values. Embed those again, or remove them."
                )
            yield block

    def digest(self) -> str:
        digest = hashlib.sha256(repr([self.columns, list(map(str, self.index))]).encode())
        for block in self.blocks():
            digest.update(block.tobytes())
        return digest.hexdigest()

    def select(self, keys: Iterable[object]) -> "Embeddings":
        """The rows with these ids, in this order and under these spellings."""
        ids = pd.Index(list(keys))
        return Embeddings(self.values[locate(ids, self.index, "embedding")], ids, self.columns)


def read_embeddings(
    source: Any,
    *,
    id_column: str | None = None,
    columns: Sequence[str] = (),
    read: Callable[..., pd.DataFrame] | None = None,
) -> Embeddings:
    """Embeddings from an array, sparse matrix, table or file, or an iterator over batches of rows.

    A .npy file is mapped, not read. Parquet files and iterators pass through a temporary file a
    batch at a time, so all three may be larger than memory. Other files go to `read`, which is
    `read_table` by default.

    id_column: the column of ids. By default "id" if there is one, or else a frame's index.
    columns: names or patterns of the dimensions. By default every other column. One column that
        holds a list in each row will do.
    """
    if isinstance(source, Embeddings):
        return source
    if isinstance(source, np.ndarray | list) or hasattr(source, "detach"):
        return Embeddings(as_array(source))
    if sparse.issparse(source):
        return Embeddings(sparse.csr_array(source))
    if isinstance(source, Iterator):
        return _spool(map(_as_table, source), id_column, columns)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.is_file():
            raise InputError(f"There is no file of embeddings at '{path}'.")
        if path.suffix.lower() == ".npy":
            return Embeddings(_map_array(path))
        if path.suffix.lower() == ".npz":
            stored = load_candidates(path)
            return Embeddings(stored.values, None if stored.ids is None else pd.Index(stored.ids))
        if path.suffix.lower() in (".parquet", ".pq"):
            return _spool(_parquet_batches(path), id_column, columns)
        wanted = [*columns, id_column] if columns and id_column else None
        frame = (read or read_table)(path, columns=wanted, text_columns=[id_column])
        found = _Layout.of(frame, id_column, columns)
        rows = found.split(frame)
        return replace(rows, ids=None) if found.id_column is None else rows
    frame = _as_table(source)
    return _Layout.of(frame, id_column, columns).split(frame)


def _as_table(batch: Any) -> pd.DataFrame:
    return as_frame(as_array(batch) if hasattr(batch, "detach") else batch, "Embeddings")


def as_array(values: Any) -> NDArray[Any]:
    """A torch tensor, on any device, or anything that NumPy takes."""
    if hasattr(values, "detach"):
        values = values.detach().float().cpu().numpy()
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError("Embeddings must all be of one length.") from None


def _map_array(path: Path) -> NDArray[Any]:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise InputError(f"'{path}' is not a NumPy array of numbers: {error}") from None


def _parquet_batches(path: Path) -> Iterator[pd.DataFrame]:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            # pandas stores an evenly spaced index as its two ends, which a batch cannot restore.
            index, done = file.read(columns=[], use_pandas_metadata=True).to_pandas().index, 0
            for batch in file.iter_batches(BLOCK_ROWS):
                yield batch.to_pandas().set_axis(index[done : done + len(batch)])
                done += len(batch)
    except pyarrow.ArrowException as error:
        raise InputError(f"'{path}' cannot be read as Parquet: {error}") from None


@dataclass(frozen=True)
class _Layout:
    """Which columns of a table hold the ids and the dimensions."""

    id_column: Any
    dimensions: list[Any]

    @classmethod
    def of(cls, frame: pd.DataFrame, id_column: str | None, columns: Sequence[str]) -> "_Layout":
        if frame.empty:
            raise InputError("The table of embeddings is empty.")
        if id_column is None or id_column == frame.index.name:
            key: Any = find(frame, "id") if id_column is None and matches(frame, "id") else None
        else:
            key = find(frame, id_column)
        dimensions = [
            name for name in (select(frame, columns) if columns else frame) if name != key
        ]
        if not columns:
            _refuse_stray_columns(frame[dimensions])
        return cls(key, dimensions)

    def split(self, frame: pd.DataFrame) -> Embeddings:
        if absent := [name for name in self.dimensions if name not in frame]:
            raise InputError(f"A batch of embeddings lacks the columns {listing(absent)}.")
        ids = frame.index if self.id_column is None else pd.Index(frame[self.id_column])
        if absent_ids := np.count_nonzero(ids.isna()):
            raise InputError(f"{absent_ids:,} embeddings have no id. Fill in or remove them.")
        table = frame[self.dimensions]
        if table.shape[1] == 1 and isinstance(table.to_numpy()[0, 0], list | np.ndarray):
            try:
                return Embeddings(np.stack(table.iloc[:, 0].tolist(), dtype=np.float32), ids)
            except (TypeError, ValueError):
                raise InputError(
                    f"Column {self.dimensions[0]!r} must hold lists of numbers, all of one length."
                ) from None
        for name, dtype in table.dtypes.items():
            if dtype.kind not in "biuf":
                table[name] = to_floats(table[name], f"Embedding column {name!r}")
        named = isinstance(self.dimensions[0], str) if self.dimensions else False
        values = table.to_numpy(dtype=np.float32, na_value=np.nan)
        return Embeddings(values, ids, tuple(self.dimensions) if named else None)


def _refuse_stray_columns(table: pd.DataFrame) -> None:
    """An id or a coordinate taken for a dimension would be learned as a concept."""
    numbered = [str(name)[-1:].isdigit() for name in table.columns]
    mostly_numbered = 2 * sum(numbered) > len(numbered)
    for (name, column), has_number in zip(table.items(), numbered, strict=True):
        first = column.iloc[0]
        counts = column.dtype.kind in "iuf" and len(column) > 2 and (column % 1 == 0).all()
        ids = (counts or isinstance(first, str)) and not has_number and column.is_unique
        if ids or (mostly_numbered and not has_number):
            raise InputError(
                f"Column {name!r} does not look like a dimension of the embeddings. Name the ids "
                "with id_column=, or the dimensions with columns=."
            )


def _spool(
    frames: Iterator[pd.DataFrame], id_column: str | None, columns: Sequence[str]
) -> Embeddings:
    """Rows on disk can be drawn in any order, so training does not depend on how they came."""
    first = next(frames, pd.DataFrame())
    layout = _Layout.of(first, id_column, columns)
    ids, widths = [], set()
    with tempfile.TemporaryFile() as file:
        for frame in chain([first], (frame for frame in frames if len(frame))):
            part = layout.split(frame)
            file.write(part.rows(slice(None)).tobytes())
            ids.append(part.index)
            widths |= {(frame.shape[1], part.values.shape[1])}
        if len(widths) > 1:
            raise InputError("The batches of embeddings are not all of one width.")
        file.flush()
        values = np.memmap(file, np.float32, "r").reshape(-1, part.values.shape[1])
    index = ids[0].append(ids[1:])
    # Without ids, rows are numbered from zero: in each batch, or through them all.
    numbered = any(all(map(_is_numbering, indexes)) for indexes in (ids, [index]))
    return Embeddings(values, None if numbered else index, part.columns)


def _is_numbering(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))
