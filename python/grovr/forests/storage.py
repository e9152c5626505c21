"""Forests as .rds files that R and grovr both read."""

import io
import json
from pathlib import Path

import pandas as pd

from grovr.core.errors import InputError, RError
from grovr.core.files import PathLike, plain, write_atomically
from grovr.core.formats import Format
from grovr.data.encoding import Column, Encoding
from grovr.forests.base import Forest
from grovr.forests.kinds import KINDS
from grovr_bridge import call, hold

FOREST = Format("forest", 1)


def save_forest(forest: Forest, path: PathLike) -> None:
    """Write the R object, with what only Python knows in its attribute "grovr"."""
    if Path(path).suffix.lower() != ".rds":
        raise InputError(f"A forest is saved as an .rds file; got '{path}'.")
    notes = {
        "format": FOREST.number,
        "encoding": forest.encoding.to_dict(),
        "labels": forest.labels,
    }
    index = forest.index
    if index.nlevels == 1 and index.inferred_type.startswith("mixed"):
        index = index.astype(str)
    attribute = {
        "json": json.dumps(plain(notes), default=str),
        "index": pd.DataFrame({"_": False}, index).to_parquet(),
    }
    with write_atomically(path) as partial:
        # Python's refusal says more than R's when the folder cannot be written.
        partial.touch()
        call("forests.R::save", forest.handle, forest.encoding.feature_names, attribute, partial)


def load_forest(path: PathLike) -> Forest:
    """Read a forest that `forest.save` or R's `saveRDS` wrote.

    One from R takes numeric columns named as in its training matrix, or X1, X2, … As with any .rds
    file, read only those whose author you trust.
    """
    if not Path(path).is_file():
        raise InputError(f"There is no saved forest at '{path}'.")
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
