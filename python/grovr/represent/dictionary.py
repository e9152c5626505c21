"""A trained dictionary of atoms: encoding, saving and loading, none of which needs torch."""

import json
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from grovr.core.arrays import Bools
from grovr.core.columns import listing, name_key
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically
from grovr.core.formats import Format
from grovr.core.result import Result
from grovr.represent.extra import choose_device, needs_extra
from grovr.represent.scaling import Scaling
from grovr.represent.vectors import Embeddings, Singles, as_array, read_embeddings

DICTIONARY = Format("dictionary", 2)
ARRAYS = ("mean", "scale", "whitening", "encoder", "bias", "decoder", "centre")
VALUE_ROWS, REFIT_SWEEPS = 256, 10


@dataclass(frozen=True, repr=False)
class Fit(Result):
    """How well a dictionary rebuilds some embeddings, on the scale that it was trained on."""

    rows: int
    explained_variance: float
    dead_atoms: int
    mean_active: float

    def to_dict(self) -> Json:
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()])


@dataclass(frozen=True, repr=False, eq=False)
class Weights(Scaling):
    """With x the scaled embedding, code = TopK(ReLU(encoder (x − centre) + bias)).

    With `refit`, the active atoms' values are then those that best rebuild x, none negative.
    """

    k: int
    refit: bool
    columns: tuple[str, ...] | None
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

    def encode(self, embeddings: Any, *, device: str | None = None) -> csr_array:
        """The codes: a row for each observation with at most k positive entries.

        `embeddings` is anything that `read_embeddings` takes. With a `device`, torch does the work.
        """
        blocks = self._encoded(read_embeddings(embeddings), device)
        return vstack([codes for _, codes in blocks], "csr")

    def evaluate(self, embeddings: Any, *, device: str | None = None) -> Fit:
        """The share of these embeddings' variance that their codes keep, and the unused atoms."""
        source = read_embeddings(embeddings)
        used: Bools = np.zeros(self.atoms, dtype=bool)
        error, squares, active, total = 0.0, 0.0, 0, np.zeros(len(self.centre))
        for inputs, codes in self._encoded(source, device):
            inputs = as_array(inputs)
            error += np.square(inputs - codes @ self.decoder).sum(dtype=np.float64)
            squares += np.square(inputs, dtype=np.float64).sum()
            total += inputs.sum(axis=0, dtype=np.float64)
            used[codes.indices] = True
            active += codes.nnz
        variance = squares - total @ total / len(source)
        explained = float(1 - error / variance) if variance > 1e-9 * squares else np.nan
        return Fit(len(source), explained, int((~used).sum()), active / len(source))

    def _encoded(self, source: Embeddings, device: str | None) -> Iterator[tuple[Any, csr_array]]:
        order, send = self._column_order(source), _sender(device)
        # In double precision, so that rounding never moves a code across a rule's threshold.
        arrays = {name: getattr(self, name) for name in ARRAYS}
        exact = replace(
            self, **{k: send(v.astype(float)) for k, v in arrays.items() if v is not None}
        )
        encoder, rows_at_once = send(self.encoder), VALUE_ROWS if device is None else len(source)
        for block in source.blocks():
            inputs = exact.scaled(send(block[:, order])) - exact.centre
            atoms: Any
            if device is None:
                scores = inputs.astype(np.float32) @ encoder.T + self.bias
                atoms = np.sort(np.argpartition(scores, -self.k, axis=1)[:, -self.k :], axis=1)
            else:
                atoms = (inputs.float() @ encoder.T + exact.bias).topk(self.k)[1].sort()[0]
            parts = (slice(i, i + rows_at_once) for i in range(0, len(block), rows_at_once))
            values = np.vstack([as_array(exact._values(inputs[p], atoms[p])) for p in parts])
            chosen = atoms if device is None else atoms.cpu().numpy()
            starts, shape = np.arange(len(block) + 1) * self.k, (len(block), self.atoms)
            codes = csr_array((values.astype(np.float32).ravel(), chosen.ravel(), starts), shape)
            codes.eliminate_zeros()
            yield inputs, codes

    def _values(self, inputs: Any, atoms: Any) -> Any:
        """For NumPy's arrays and torch's tensors alike."""
        rows = inputs[:, :, None]
        values = ((self.encoder[atoms] @ rows)[:, :, 0] + self.bias[atoms]).clip(0)
        if self.refit:
            # A linear encoder cannot undo the overlap between atoms, so each value holds a little
            # of the row's other concepts. Coordinate descent on the squared error takes it out.
            active, directions = values > 0, self.decoder[atoms]
            overlaps, targets = directions @ directions.mT, (directions @ rows)[:, :, 0]
            for j in [*range(self.k)] * REFIT_SWEEPS:
                step = targets[:, j] - (overlaps[:, j] * values).sum(1)
                values[:, j] = (values[:, j] + step).clip(0) * active[:, j]
        return values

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


def _sender(device: str | None) -> Callable[[Any], Any]:
    if device is None:
        return np.asarray
    with needs_extra("Encoding on a device"):
        import torch

    return partial(torch.tensor, device=choose_device(device))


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
            **{name: getattr(self, name) for name in ARRAYS if getattr(self, name) is not None},
        )
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        """Write a NumPy .npz archive of plain arrays and JSON."""
        with write_atomically(path) as file:
            file.write_bytes(self.to_bytes())


def rebuild(saved: Any) -> Dictionary:
    header = json.loads(str(saved["header"]))
    stored = [name for name in ARRAYS if name != "whitening" or name in saved]
    arrays = {name: saved[name].astype(np.float32) for name in stored}
    atoms, width = arrays["decoder"].shape
    given = len(arrays["whitening"]) if "whitening" in arrays else width
    shapes = {"encoder": (atoms, width), "decoder": (atoms, width), "bias": (atoms,)}
    shapes |= {"mean": (given,), "scale": (given,), "whitening": (given, width)}
    for name, array in arrays.items():
        if array.shape != shapes.get(name, (width,)) or not np.isfinite(array).all():
            raise ValueError(f"its {name} has the wrong shape or values")
    if not 1 <= (k := int(header["k"])) <= atoms or (arrays["scale"] <= 0).any():
        raise ValueError("its k or scale is out of range")
    columns = tuple(header["columns"]) if header["columns"] else None
    training = {"settings": header["settings"], "fit": Fit(**header["fit"])}
    form: Json = {"k": k, "refit": bool(header["refit"]), "columns": columns, "whitening": None}
    return Dictionary(**form | arrays | training)
