"""Observations through a frozen model, in batches."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from itertools import batched, chain
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.checks import check_choice, check_number
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.files import PathLike, write_atomically
from grovr.display.progress import progress
from grovr.io.write import with_index
from grovr.represent.extra import needs_extra
from grovr.represent.observations import Observations
from grovr.represent.vectors import as_array
from grovr.represent.words import TextEmbedder

type Model = str | os.PathLike[str] | Callable[[list[Any]], Any]

POOLINGS = ("mean", "first", "last", "model", "tokens")
GROUP_ROWS = 8192


def embed(
    observations: Observations,
    model: Model,
    *,
    pooling: str | None = None,
    layer: int | None = None,
    batch_size: int = 32,
    device: str | None = None,
) -> pd.DataFrame:
    """One embedding for each observation, as float32 columns e0, e1, … indexed by id.

    observations: `Images`, `Tiles` or `Texts`.
    model: the hub name or folder of a transformers or sentence-transformers model, a folder of
        Prithvi-EO's or WordLlama's weights, or a function. The function takes a list of RGB Pillow
        images, of texts, or of reflectance arrays (bands, height, width) whose gaps hold the
        band's mean, and returns an array or tensor with a row for each.
    pooling: how a layer becomes one vector: the "mean" of its tokens, the "first" or "last" token,
        or the "model"'s own pooled output. By default a sentence model's own, and else the mean.
        "tokens" keeps a row for every patch or word, with no ids, to train a dictionary on.
    layer: the block whose output is pooled, from 1, or from -1 for the last, which is the default.
    device: where the model runs. By default a GPU when there is one.
    """
    batches = embed_batches(
        observations, model, pooling=pooling, layer=layer, batch_size=batch_size, device=device
    )
    return pd.concat(batches, ignore_index=pooling == "tokens")


def embed_batches(
    observations: Observations,
    model: Model,
    *,
    pooling: str | None = None,
    layer: int | None = None,
    batch_size: int = 32,
    device: str | None = None,
) -> Iterator[pd.DataFrame]:
    """`embed`, one batch at a time, for more embeddings than memory holds."""
    if not isinstance(observations, Observations):
        raise InputTypeError(
            "Say what the observations are: Images(folder), Tiles(folder, sensor=...) or "
            f"Texts(column). Got {type(observations).__name__}."
        )
    if not callable(model) and os.fspath(model).endswith(".npz"):
        model = TextEmbedder.load(model)
    if isinstance(model, TextEmbedder) and observations.kind != "text":
        raise InputError(f"The built-in embedder takes texts, and not {observations.kind}s.")
    check_choice("pooling", pooling or "mean", POOLINGS[:1] if callable(model) else POOLINGS)
    if callable(model) and layer is not None:
        raise InputError("layer= is for a pretrained model. A function chooses its own.")
    check_number("batch_size", batch_size, 1, whole=True)
    if not callable(model):
        with needs_extra("Running a pretrained model"):
            from grovr.represent.loading import load_model

        model = load_model(os.fspath(model), observations, pooling, layer, device)
    observations.check()
    names = observations.ids
    if names.name is not None or names.dtype.kind not in "iu":  # Else they only number the rows.
        names = names.rename("id")
    done, width = 0, None
    with progress("Embedding", math.ceil(len(observations) / batch_size)) as advance:
        for batch in batched(observations.read(), batch_size):
            inputs = [_fill_gaps(x) if observations.kind == "tile" else x for x in batch]
            ids = names[done : done + len(batch)]
            frame = _as_rows(model(inputs), ids, width, tokens=pooling == "tokens")
            done, width = done + len(batch), frame.shape[1]
            advance(f"{done:,} {observations.kind}s")
            yield frame
    if truncated := getattr(model, "truncated", 0):
        warnings.warn(
            f"{truncated:,} of {done:,} texts are longer than the model reads, and only their "
            "beginnings were embedded.",
            GrovrWarning,
            stacklevel=3,
        )


def write_parquet(batches: Iterator[pd.DataFrame], path: PathLike) -> int:
    """Write batches of embeddings as they come, and return the number of rows."""
    import pyarrow.parquet

    # Parquet keeps a summary of every column for each group of rows, so groups must be large.
    opening = next(batches)
    groups = map(
        pd.concat, batched(chain([opening], batches), math.ceil(GROUP_ROWS / len(opening)))
    )
    tables = (pyarrow.table(with_index(group)) for group in groups)
    first, rows = next(tables), 0
    with (
        write_atomically(path, private=True) as partial,
        pyarrow.parquet.ParquetWriter(
            partial, first.schema.remove_metadata(), use_dictionary=False
        ) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows


def _fill_gaps(tile: Any) -> Any:
    return np.where(np.isnan(tile), np.nanmean(tile, (1, 2), keepdims=True), tile).astype("f4")


def _as_rows(output: Any, ids: pd.Index, width: int | None, *, tokens: bool) -> pd.DataFrame:
    try:
        values = as_array(output).astype(np.float32)
    except (TypeError, ValueError):
        raise InputTypeError(
            f"The model must return an array of numbers; got {type(output).__name__}."
        ) from None
    if not tokens and (values.ndim != 2 or values.shape != (len(ids), width or values.shape[1])):
        raise InputError(
            f"The model returned shape {values.shape} for {len(ids)} observations. It must "
            "return one vector for each, all of one length."
        )
    if not (finite := np.isfinite(values).all(axis=1)).all():
        raise InputError(
            f"The model returned missing or infinite values for "
            f"{listing(ids if tokens else ids[~finite])}."
        )
    columns = [f"e{i}" for i in range(values.shape[1])]
    return pd.DataFrame(values, index=None if tokens else ids, columns=columns, copy=False)
