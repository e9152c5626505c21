"""Forests as .rds files that R and grovr both read."""

import json

import pandas as pd

from grovr.core.files import Json, PathLike, plain, write_atomically
from grovr.core.formats import Format
from grovr_bridge import Handle, call

FOREST = Format("forest", 2)


def save_forest(
    path: PathLike, handle: Handle, columns: list[str], index: pd.Index, notes: Json
) -> None:
    """Write the R object, with what only Python knows in its attribute "grovr"."""
    if index.nlevels == 1 and index.inferred_type.startswith("mixed"):
        index = index.astype(str)
    attribute = {
        "json": json.dumps(plain({"format": FOREST.number, **notes}), default=str),
        "index": pd.DataFrame({"_": False}, index).to_parquet(),
    }
    with write_atomically(path, private=True) as partial:
        # Python's refusal says more than R's when the folder cannot be written.
        partial.touch()
        call("forests.R::save", handle, columns, attribute, partial)
