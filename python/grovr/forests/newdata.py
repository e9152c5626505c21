"""New rows going into a forest, and its predictions coming out."""

import warnings
from collections.abc import Mapping

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.errors import GrovrWarning, InputError
from grovr.data.encoding import UNSEEN, Encoding
from grovr.data.inputs import Rows
from grovr.forests.safeguards import check_variances
from grovr.io.values import first_rows
from grovr_bridge.calls import OWN_FILES

TOO_LITTLE = (
    "For some rows the trees that left them out hold too little to estimate from: too few trees, "
    "rows or clusters, zero weights, or no variation in the treatment. Raise num_trees, keep "
    "sample_fraction at or below 0.5, or use more data."
)
NEEDS_GROUPS = "estimate_variance needs a forest grown with ci_group_size=2 or more."


def encode_new(encoding: Encoding, newdata: TableLike) -> tuple[Floats, pd.Index]:
    matrix = encoding.transform(newdata)
    if not len(matrix):
        raise InputError("The data to predict for have no rows.")
    index, categories = Rows.of(newdata).index, [c for c in encoding.columns if c.levels]
    given = encoding.match(newdata) if categories else {}
    for column in categories:
        unseen = column.level_codes(given[column.name]) == UNSEEN
        if unseen.any():
            taken = "missing" if column.kind == "ordered" else "having no indicator set"
            warnings.warn(
                f"Column {column.name!r} has levels that the forest never saw: "
                f"{first_rows(given[column.name], unseen)}. They are taken as {taken}.",
                GrovrWarning,
                skip_file_prefixes=OWN_FILES,
            )
    return matrix, index


def prediction_table(
    parts: Mapping[str, Floats], index: pd.Index, outputs: pd.Index | None
) -> pd.DataFrame:
    """With several `outputs` a row, `["predictions"]` is the table that R has under that name."""
    for name in parts.keys() & {"predictions", "variance_estimates"}:
        require_finite(parts[name], name.replace("_", " "), index)
    if "variance_estimates" in parts:
        check_variances(parts["predictions"], parts["variance_estimates"])
    if outputs is None:
        return pd.DataFrame({name: part.ravel() for name, part in parts.items()}, index)
    frames = {name: labelled(part, index, outputs) for name, part in parts.items()}
    table: pd.DataFrame = pd.concat(frames, axis=1)
    return table


def importance_table(shares: Floats, encoding: Encoding, *, by_column: bool) -> pd.Series:
    importance = pd.Series(shares.ravel(), encoding.feature_names, name="importance")
    if by_column:
        columns = np.array([feature.column.name for feature in encoding.features], dtype=object)
        return importance.groupby(columns, sort=False).sum()
    return importance


def labelled(values: Floats, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """An R array as a table. Its last dimension varies slowest."""
    matrix = values.reshape(len(index), -1, order="F")
    return pd.DataFrame(matrix, index=index, columns=columns, copy=False)


def predicted_values(table: TableLike) -> TableLike:
    """The predictions in what a forest's `predict` returned. Any other table stays as it is."""
    parts = {"predictions", "variance_estimates", "debiased_error", "excess_error"}
    given = set(table.columns.get_level_values(0)) if isinstance(table, pd.DataFrame) else set()
    return table["predictions"] if {"predictions"} <= given <= parts else table


def require_finite(values: Floats, what: str, index: pd.Index) -> None:
    faulty = ~np.isfinite(values.reshape(len(index), -1, order="F")).all(axis=1)
    if faulty.any():
        raise InputError(
            f"The {what} are undefined in {faulty.sum():,} of {len(index):,} rows, first in row "
            f"{index[faulty][0]}. {TOO_LITTLE}"
        )
