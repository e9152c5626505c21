"""Reading a forest from an .rds file, or a compact one from an .npz file."""

import io
import json
from pathlib import Path

import pandas as pd

from grovr.core.errors import InputError, RError
from grovr.core.files import PathLike
from grovr.data.encoding import Column, Encoding
from grovr.forests.base import Forest
from grovr.forests.compact import CompactForest, load_compact
from grovr.forests.kinds import KINDS
from grovr.forests.saving import FOREST
from grovr_bridge import call, hold


def load_forest(path: PathLike) -> Forest | CompactForest:
    """Read a forest that `forest.save` or R's `saveRDS` wrote.

    One from R takes numeric columns named as in its training matrix, or X1, X2, … As with any .rds
    file, read only those whose author you trust.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no saved forest at '{path}'.")
    if Path(path).suffix.lower() == ".npz":
        return load_compact(path)
    try:
        handle = hold("forests.R::read", Path(path).absolute())
    except RError:
        raise InputError(f"'{path}' is not an .rds file, or is damaged.") from None
    found = call("forests.R::describe", handle, list(KINDS))
    if found is None:
        raise InputError(f"'{path}' holds an R object that is not a grf forest.")
    rows, width = found["shape"]
    if found["notes"]:
        notes = json.loads(found["notes"]["json"][0])
        FOREST.check(notes["format"], path)
        encoding, labels = Encoding.from_dict(notes["encoding"]), notes["labels"]
        index = pd.read_parquet(io.BytesIO(found["notes"]["index"])).index
    else:
        names = found["columns"] or []
        if len(set(filter(None, names))) != width:
            names = [f"X{i + 1}" for i in range(width)]
        encoding = Encoding(tuple(Column(name, "number") for name in names))
        labels, index = found["labels"] or {}, pd.RangeIndex(rows)
    return KINDS[found["kind"][0]](handle, encoding, index, labels, int(found["seed"][0]))


def load_whole_forest(path: PathLike) -> Forest:
    """`load_forest`, for work that needs the training rows."""
    forest = load_forest(path)
    if isinstance(forest, CompactForest):
        raise InputError(
            f"'{path}' is a compact forest, which has no training rows and only predicts for new "
            "ones. Save the forest as an .rds file for this."
        )
    return forest
