"""A trained dictionary of atoms: encoding, saving and loading, none of which needs torch."""

import json
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from grovr.core.arrays import Bools, Ints
from grovr.core.columns import listing, name_key
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically
from grovr.core.formats import Format
from grovr.core.result import Result
from grovr.represent.vectors import Embeddings, Singles, read_embeddings

DICTIONARY = Format("dictionary", 1)
ARRAYS = ("mean", "scale", "encoder", "bias", "decoder", "centre")
VALUE_ROWS, REFIT_SWEEPS = 256, 10


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """How well a dictionary rebuilds some embeddings, on the standardised scale."""

    rows: int
    explained_variance: float
    dead_atoms: int
    mean_active: float

    def to_dict(self) -> Json:
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()])


@dataclass(frozen=True, repr=False, eq=False)
class Weights:
    """With x = (embedding − mean) / scale, code = TopK(ReLU(encoder (x − centre) + bias)).

    With `refit`, the active atoms' values are then those that best rebuild x, none negative.
    """

    k: int
    refit: bool
    columns: tuple[str, ...] | None
    mean: Singles
    scale: Singles
    encoder: Singles
    bias: Singles
    decoder: Singles
    centre: Singles

    @property
    def atoms(self) -> int:
        return len(self.bias)

    @property
    def dimensions(self) -> int:
        return len(self.mean)

    def encode(self, embeddings: Any) -> csr_array:
        """The codes: a row for each observation with at most k positive entries.

        `embeddings` is anything that `read_embeddings` takes.
        """
        return vstack([codes for _, codes in self._encoded(read_embeddings(embeddings))], "csr")

    def evaluate(self, embeddings: Any) -> Fit:
        """The share of these embeddings' variance that their codes keep, and the unused atoms."""
        source = read_embeddings(embeddings)
        used: Bools = np.zeros(self.atoms, dtype=bool)
        error, squares, active, total = 0.0, 0.0, 0, np.zeros(self.dimensions)
        for inputs, codes in self._encoded(source):
            error += np.square(inputs - codes @ self.decoder).sum(dtype=np.float64)
            squares += np.square(inputs, dtype=np.float64).sum()
            total += inputs.sum(axis=0, dtype=np.float64)
            used[codes.indices] = True
            active += codes.nnz
        variance = squares - total @ total / len(source)
        explained = float(1 - error / variance) if variance > 1e-9 * squares else np.nan
        return Fit(len(source), explained, int((~used).sum()), active / len(source))

    def _encoded(self, source: Embeddings) -> Iterator[tuple[Singles, csr_array]]:
        order = self._column_order(source)
        for block in source.blocks():
            inputs = (block[:, order] - self.mean) / self.scale - self.centre
            scores = inputs @ self.encoder.T
            scores += self.bias
            atoms = np.sort(np.argpartition(scores, -self.k, axis=1)[:, -self.k :], axis=1)
            parts = (slice(i, i + VALUE_ROWS) for i in range(0, len(block), VALUE_ROWS))
            values = np.vstack([self._values(inputs[rows], atoms[rows]) for rows in parts])
            starts = np.arange(len(block) + 1) * self.k
            codes = csr_array((values.ravel(), atoms.ravel(), starts), shape=scores.shape)
            codes.eliminate_zeros()
            yield inputs, codes

    def _values(self, inputs: Singles, atoms: Ints) -> Singles:
        """In double precision, so that rounding never moves a code across a rule's threshold."""
        rows = inputs.astype(np.float64)[:, None]
        values = (np.vecdot(self.encoder[atoms], rows) + self.bias[atoms]).clip(0)
        if self.refit:
            # A linear encoder cannot undo the overlap between atoms, so each value holds a little
            # of the row's other concepts. Coordinate descent on the squared error takes it out.
            active, directions = values > 0, self.decoder[atoms].astype(np.float64)
            overlaps, targets = directions @ directions.mT, np.vecdot(directions, rows)
            for j in [*range(self.k)] * REFIT_SWEEPS:
                step = targets[:, j] - np.vecdot(overlaps[:, j], values)
                values[:, j] = np.maximum(values[:, j] + step, 0) * active[:, j]
        return np.asarray(values, dtype=np.float32)

    def _column_order(self, source: Embeddings) -> Any:
        if self.columns is not None and source.columns is not None:
            given = {name_key(name): place for place, name in enumerate(source.columns)}
            order = np.array([given.get(name_key(name), -1) for name in self.columns])
            if len(absent := np.array(self.columns)[order < 0]):
                raise InputError(
                    f"The embeddings lack the columns {listing(absent)}, "
                    "which the dictionary was trained on."
                )
            if len(source.columns) == self.dimensions:
                return order
        if source.values.shape[1] != self.dimensions:
            raise InputError(
                f"The embeddings have {source.values.shape[1]:,} dimensions, but the dictionary "
                f"was trained on {self.dimensions:,}. Embed both with one model."
            )
        return slice(None)


@dataclass(frozen=True, repr=False, eq=False)
class Dictionary(Weights, Result):
    """A TopK sparse autoencoder, with its training settings and its fit to its pool."""

    settings: Json
    fit: Fit

    def to_dict(self) -> Json:
        """What the dictionary is and how it fits, without its weights."""
        size = {
            "atoms": self.atoms,
            "k": self.k,
            "dimensions": self.dimensions,
            "refit": self.refit,
        }
        return {**size, **self.fit.to_dict(), "settings": self.settings}

    def to_frame(self) -> pd.DataFrame:
        return self.fit.to_frame().set_axis(["training pool"])

    def _heading(self) -> str:
        return f"Dictionary of {self.atoms:,} atoms in {self.dimensions:,} dimensions, k = {self.k}"

    def to_bytes(self) -> bytes:
        header = {name: getattr(self, name) for name in ("k", "refit", "columns", "settings")}
        buffer = BytesIO()
        np.savez(
            buffer,
            allow_pickle=False,
            format=DICTIONARY.number,
            header=json.dumps({**header, "fit": self.fit.to_dict()}),
            **{name: getattr(self, name) for name in ARRAYS},
        )
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        """Write a NumPy .npz archive of plain arrays and JSON."""
        with write_atomically(path) as partial:
            partial.write_bytes(self.to_bytes())


def load_dictionary(path: PathLike) -> Dictionary:
    """Open a saved dictionary. No code in the file is run."""
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            DICTIONARY.check(int(saved["format"]), path)
            return _rebuild(json.loads(str(saved["header"])), saved)
    except InputError:
        raise
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"There is no saved dictionary at '{path}'.") from None
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"'{path}' is not a dictionary saved by grovr, or is damaged ({error})."
        ) from None


def _rebuild(header: Json, saved: Any) -> Dictionary:
    arrays = {name: saved[name].astype(np.float32) for name in ARRAYS}
    atoms, width = arrays["decoder"].shape
    shapes = {"encoder": (atoms, width), "decoder": (atoms, width), "bias": (atoms,)}
    for name, array in arrays.items():
        if array.shape != shapes.get(name, (width,)) or not np.isfinite(array).all():
            raise ValueError(f"its {name} has the wrong shape or values")
    if not 1 <= (k := int(header["k"])) <= atoms or (arrays["scale"] <= 0).any():
        raise ValueError("its k or scale is out of range")
    columns = tuple(header["columns"]) if header["columns"] else None
    training = {"settings": header["settings"], "fit": Fit(**header["fit"])}
    return Dictionary(k, bool(header["refit"]), columns, **arrays, **training)
