"""A forest without its training rows, which predicts without R and is saved as an .npz file."""

import io
import json
import zipfile
import zlib
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import BinaryIO

import msgspec
import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike
from grovr.core.errors import InputError
from grovr.core.files import PathLike, plain, write_atomically
from grovr.core.formats import Format
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.forests.native import Trees
from grovr.forests.native.forest import Leaves, importance
from grovr.forests.native.ranked import ranks_among
from grovr.forests.native.trees import Packed
from grovr.forests.newdata import NEEDS_GROUPS, encode_new, importance_table, prediction_table
from grovr.forests.options import checked

COMPACT_FOREST = Format("compact forest", 1)


@dataclass(frozen=True, repr=False, eq=False)
class CompactForest(Result):
    """A forest's splits and leaf means. `classes` are a probability forest's."""

    kind: str
    trees: Trees
    encoding: Encoding
    classes: list[object] | None = None

    @property
    def num_trees(self) -> int:
        return len(self.trees)

    def predict(
        self,
        newdata: TableLike | None = None,
        *,
        num_threads: int | None = None,
        estimate_variance: bool = False,
    ) -> pd.DataFrame:
        """The same "predictions", and "variance_estimates", as the forest that it was made from."""
        checked(locals())
        if newdata is None:
            raise InputError("A compact forest has no training rows, so predict needs newdata.")
        if estimate_variance and self.trees.group < 2:
            raise InputError(NEEDS_GROUPS)
        trees, (matrix, index) = self.trees, encode_new(self.encoding, newdata)
        tally = trees.tally(ranks_among(trees.levels, matrix), None, num_threads)
        parts = {"predictions": trees.leaves.estimates(tally.totals)}
        if estimate_variance:
            parts["variance_estimates"] = trees.variances(tally, None, num_threads)
        outputs = None if self.classes is None else pd.Index(self.classes, name="class")
        return prediction_table(parts, index, outputs)

    def variable_importance(
        self, *, decay_exponent: float = 2, max_depth: int = 4, by_column: bool = False
    ) -> pd.Series:
        """As a forest's `variable_importance`."""
        checked(locals())
        shares = importance(self.trees.split_counts(max_depth), decay_exponent)
        return importance_table(shares, self.encoding, by_column=by_column)

    def to_frame(self) -> pd.DataFrame:
        """Variable importance, largest first."""
        return self.variable_importance().sort_values(ascending=False, kind="stable").to_frame()

    def _heading(self) -> str:
        return f"{self.kind}, compact: {self.num_trees:,} trees"

    def save(self, path: PathLike) -> None:
        """Write an .npz file for `grovr.load_forest`. A leaf may rest on one person's outcome."""
        if Path(path).suffix.lower() != ".npz":
            raise InputError(f"A compact forest is saved as an .npz file; got '{path}'.")
        with write_atomically(path, private=True) as partial, partial.open("wb") as file:
            self._write(file)

    def to_bytes(self) -> bytes:
        """The content of the file that `save` writes."""
        self._write(content := io.BytesIO())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: PathLike = "forest.npz") -> "CompactForest":
        """The reverse of `to_bytes`. Errors speak of the content by this `name`."""
        return _read(io.BytesIO(content), name)

    def _write(self, file: BinaryIO) -> None:
        trees = self.trees.trimmed()
        notes = {
            "format": COMPACT_FOREST.number,
            "kind": self.kind,
            "encoding": self.encoding.to_dict(),
            "classes": self.classes,
            "leaves": asdict(trees.leaves),
            "group": trees.group,
        }
        np.savez(
            file,
            notes=np.frombuffer(json.dumps(plain(notes), default=str).encode(), np.uint8),
            levels=np.concatenate(trees.levels),
            level_counts=list(map(len, trees.levels)),
            **vars(trees.packed),
        )


def load_compact(path: PathLike) -> CompactForest:
    with Path(path).open("rb") as file:
        return _read(file, path)


def _read(file: BinaryIO, path: PathLike) -> CompactForest:
    try:
        with np.lib.npyio.NpzFile(file) as saved:
            notes = json.loads(saved["notes"].tobytes())
            COMPACT_FOREST.check(notes["format"], path)
            packed = Packed(*(saved[part.name] for part in fields(Packed)))
            levels = tuple(np.split(saved["levels"], saved["level_counts"].cumsum()[:-1]))
        trees = Trees(packed, msgspec.convert(notes["leaves"], Leaves), levels, notes["group"])
        encoding = Encoding.from_dict(notes["encoding"])
        if trees.is_sound() and len(levels) == len(encoding.features):
            return CompactForest(notes["kind"], trees, encoding, notes["classes"])
    except InputError:
        raise
    except (
        zipfile.BadZipFile,
        zlib.error,
        LookupError,
        ValueError,
        TypeError,
        EOFError,
        msgspec.ValidationError,
    ):
        pass
    raise InputError(f"'{path}' is not a compact forest saved by grovr, or is damaged.")
