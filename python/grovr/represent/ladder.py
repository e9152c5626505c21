"""Dictionaries of several sizes as one, and opening a saved dictionary of either kind."""

import zipfile
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically
from grovr.core.result import Result
from grovr.represent.dictionary import DICTIONARY, Dictionary, Fit, rebuild
from grovr.represent.vectors import Embeddings, Singles, read_embeddings


def directions_of(rows: Singles) -> Singles:
    """At unit length, since the length of a text's embedding mostly follows the text's own."""
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths == 0, 1, lengths), np.float32)


@dataclass(frozen=True, repr=False, eq=False)
class Ladder(Result):
    """Dictionaries from coarse to fine, whose atoms are numbered on from one to the next."""

    rungs: tuple[Dictionary, ...]

    @property
    def atoms(self) -> int:
        return sum(rung.atoms for rung in self.rungs)

    @property
    def fit(self) -> Fit:
        return self.rungs[-1].fit

    def encode(self, embeddings: Any, *, device: str | None = None) -> sparse.csr_array:
        """Every rung's codes, side by side. An embedding of zeros has none."""
        source, parts = read_embeddings(embeddings), []
        for block in source.blocks():
            rows = Embeddings(directions_of(block), None, source.columns)
            codes = sparse.hstack([rung.encode(rows, device=device) for rung in self.rungs])
            parts.append(codes.multiply(block.any(axis=1, keepdims=True)))
        codes = sparse.vstack(parts, "csr")
        codes.eliminate_zeros()
        return codes

    def evaluate(self, embeddings: Any, *, device: str | None = None) -> Fit:
        """The fit of the finest rung."""
        source = read_embeddings(embeddings)
        rows = Embeddings(np.vstack([*map(directions_of, source.blocks())]), None, source.columns)
        return self.rungs[-1].evaluate(rows, device=device)

    def to_dict(self) -> Json:
        """The finest rung's figures, but for `atoms` and `k`, which are totals."""
        totals = {"atoms": self.atoms, "k": sum(rung.k for rung in self.rungs)}
        return self.rungs[-1].to_dict() | totals | {"rungs": [rung.atoms for rung in self.rungs]}

    def to_frame(self) -> pd.DataFrame:
        sizes = pd.Index([rung.atoms for rung in self.rungs], name="atoms")
        return pd.concat([rung.to_frame() for rung in self.rungs]).set_axis(sizes)

    def _heading(self) -> str:
        return f"Ladder of {len(self.rungs)} dictionaries, with {self.atoms:,} atoms in all"

    def to_bytes(self) -> bytes:
        rungs, buffer = [np.frombuffer(r.to_bytes(), np.uint8) for r in self.rungs], BytesIO()
        np.savez(buffer, *rungs, allow_pickle=False, format=DICTIONARY.number, rungs=len(rungs))
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        with write_atomically(path) as file:
            file.write_bytes(self.to_bytes())


type AnyDictionary = Dictionary | Ladder


def load_dictionary(path: PathLike) -> AnyDictionary:
    """Open a saved dictionary or ladder. No code in the file is run."""
    try:
        return dictionary_from(Path(path).read_bytes(), path)
    except (FileNotFoundError, IsADirectoryError):
        raise InputError(f"There is no saved dictionary at '{path}'.") from None


def dictionary_from(content: bytes, path: PathLike) -> AnyDictionary:
    try:
        saved = _archive(content)
        DICTIONARY.check(int(saved["format"]), path)
        if "rungs" not in saved:
            return rebuild(saved)
        files = (saved[f"arr_{number}"].tobytes() for number in range(max(int(saved["rungs"]), 1)))
        return Ladder(tuple(rebuild(_archive(file)) for file in files))
    except InputError:
        raise
    except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"'{path}' is not a dictionary saved by grovr, or is damaged ({error})."
        ) from None


def _archive(content: bytes) -> Any:
    return np.lib.npyio.NpzFile(BytesIO(content), allow_pickle=False)
