"""Training a dictionary on a pool of embeddings."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.checks import check_number
from grovr.core.errors import GrovrWarning, InputError, LimitError
from grovr.core.files import plain
from grovr.core.seeds import generator
from grovr.display.progress import progress
from grovr.represent.dictionary import Dictionary, Weights
from grovr.represent.extra import choose_device, needs_extra
from grovr.represent.vectors import Embeddings, Singles, read_embeddings

MIN_STEPS, PASSES = 2000, 5
MAX_WEIGHTS = 2**28  # With gradients and Adam's state, 8 GB.
# A column that barely varies is rounding error, which standardising would blow up.
SMALLEST_SCALE = 0.01


def train_sae(
    embeddings: Any,
    *,
    atoms: int = 1024,
    k: int = 25,
    seed: int = 1,
    steps: int | None = None,
    batch_size: int = 256,
    learning_rate: float | None = None,
    standardise: bool = True,
    refit: bool = True,
    device: str | None = None,
) -> Dictionary:
    """A dictionary of `atoms` directions, of which `k` at a time rebuild each embedding.

    embeddings: the training pool, as anything that `read_embeddings` takes. It sees no outcome.
    steps: Adam steps. By default five passes over the pool, and at least 2,000.
    learning_rate: by default 0.04 / sqrt(dimensions), with a warm-up and a final decay.
    standardise: whether each column gets unit variance, or all share one scale.
    refit: whether codes hold least-squares values for the atoms that the encoder picks. They
        follow concepts more closely than the encoder's own values, which the paper uses.
    device: by default a GPU when there is one. On a CPU, one seed gives one dictionary.
    """
    check_number("atoms", atoms, 1, whole=True)
    check_number("k", k, 1, atoms, whole=True)
    check_number("seed", seed, 0, whole=True)
    check_number("batch_size", batch_size, 1, 65_536, whole=True)
    if steps is not None:
        check_number("steps", steps, 1, whole=True)
    if learning_rate is not None:
        check_number("learning_rate", learning_rate, 0, 1, strict=True)
    with needs_extra("Training a dictionary"):
        import torch

        from grovr.represent.autoencoder import Autoencoder, Trainer

    pool = read_embeddings(embeddings)
    dimensions = pool.values.shape[1]
    if atoms * dimensions > MAX_WEIGHTS:
        raise LimitError(
            f"{atoms:,} atoms in {dimensions:,} dimensions are past the limit of {MAX_WEIGHTS:,} "
            f"weights. Use at most {MAX_WEIGHTS // dimensions:,} atoms."
        )
    mean, scale = _standardisation(pool, by_column=standardise)
    _warn_if_unconstrained(len(pool), dimensions, atoms, k)
    batch_size = min(batch_size, len(pool))
    steps = steps or max(MIN_STEPS, math.ceil(PASSES * len(pool) / batch_size))

    random, place = generator(seed, "dictionary"), choose_device(device)
    directions = random.standard_normal((atoms, dimensions), dtype=np.float32)
    model = Autoencoder(torch.from_numpy(directions).to(place), k)
    trainer = Trainer(model, steps=steps, batch_size=batch_size, learning_rate=learning_rate)
    batches = _shuffled_batches(len(pool), batch_size, random)
    with progress("Training the dictionary", steps) as advance:
        for _ in range(steps):
            rows = (pool.rows(next(batches)) - mean) / scale
            loss = trainer.step(torch.from_numpy(rows).to(place))
            if not math.isfinite(loss):
                raise InputError("Training diverged. Lower learning_rate.")
            advance(f"unexplained {loss:.3f}")

    learned = [parameter.cpu().numpy() for parameter in model.parameters]
    weights = Weights(int(k), bool(refit), pool.columns, mean, scale, *learned)
    settings = {
        "seed": seed,
        "steps": steps,
        "batch_size": batch_size,
        "learning_rate": trainer.learning_rate,
        "standardise": standardise,
    }
    return Dictionary(**vars(weights), settings=plain(settings), fit=weights.evaluate(pool))


def _standardisation(pool: Embeddings, *, by_column: bool) -> tuple[Singles, Singles]:
    origin = pool.rows(slice(1))[0].astype(np.float64)  # Keeps large means from cancelling.
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    for block in pool.blocks():
        shifted = block - origin
        total += shifted.sum(axis=0)
        squares += np.square(shifted).sum(axis=0)
    variance = (squares / len(pool) - np.square(total / len(pool))).clip(0)
    if not variance.any():
        raise InputError("Every embedding in the pool is the same, so there is nothing to learn.")
    if by_column:
        floor = SMALLEST_SCALE * np.sqrt(np.median(variance[variance > 0]))
        scale = np.sqrt(variance).clip(floor)
    else:
        scale = np.full_like(variance, np.sqrt(variance.mean()))
    return (origin + total / len(pool)).astype(np.float32), scale.astype(np.float32)


def _warn_if_unconstrained(rows: int, dimensions: int, atoms: int, k: int) -> None:
    if rows < 2 * atoms:
        warnings.warn(
            f"With {rows:,} embeddings for {atoms:,} atoms, an atom can stand for one observation "
            "and not for a concept. Use fewer atoms or a larger pool.",
            GrovrWarning,
            stacklevel=3,
        )
    if 2 * k > dimensions:
        warnings.warn(
            f"With k = {k} in {dimensions} dimensions almost any atoms rebuild the embeddings, so "
            "they need not be concepts. Set k a little above the concepts in one observation.",
            GrovrWarning,
            stacklevel=3,
        )


def _shuffled_batches(rows: int, size: int, random: np.random.Generator) -> Iterator[Ints]:
    while True:
        order = random.permutation(rows)
        for start in range(0, rows - size + 1, size):
            yield np.sort(order[start : start + size])  # In order, for rows on disk.
