"""Training a dictionary on a pool of embeddings."""

import math
import warnings
from typing import Any

import numpy as np
from scipy.sparse import issparse

from grovr.core.checks import check_number
from grovr.core.errors import GrovrWarning, InputError, LimitError
from grovr.core.files import plain
from grovr.core.seeds import derive_seed, generator
from grovr.display.progress import progress
from grovr.represent.dictionary import Dictionary, Weights
from grovr.represent.extra import choose_device, encoding_device, needs_extra
from grovr.represent.ladder import Ladder, directions_of
from grovr.represent.scaling import KEPT, WIDEST, fit_scaling
from grovr.represent.vectors import Embeddings, read_embeddings

MIN_STEPS, PASSES = 2000, 5
MAX_WEIGHTS = 2**28  # With gradients and Adam's state, 8 GB.
REPORT_EVERY = 100
RUNGS = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 32, 48, 64, 128, 256)
ROWS_PER_ATOM, MOST_LADDER_ROWS = 12, 100_000


def train_sae(
    embeddings: Any,
    *,
    atoms: int = 1024,
    k: int = 25,
    seed: int = 1,
    steps: int | None = None,
    batch_size: int = 256,
    learning_rate: float | None = None,
    standardise: bool | None = None,
    whiten: bool = True,
    refit: bool = True,
    device: str | None = None,
) -> Dictionary:
    """A dictionary of `atoms` directions, of which `k` at a time rebuild each embedding.

    embeddings: the training pool, as anything that `read_embeddings` takes. It sees no outcome.
    steps: Adam steps. By default five passes over the pool, and at least 2,000.
    learning_rate: by default 0.04 / sqrt(dimensions), with a warm-up and a final decay.
    standardise: whether each column gets unit variance, or all share one scale. By default each
        does, unless the embeddings are sparse.
    whiten: whether the strongest directions are then evened out. Atoms follow concepts more closely
        and vary less with the seed. The paper does not do this.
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
        from grovr.represent.batches import shuffled_batches

    pool = read_embeddings(embeddings)
    dimensions = pool.values.shape[1]
    dimensions = KEPT if whiten and dimensions > WIDEST else dimensions
    if atoms * dimensions > MAX_WEIGHTS:
        raise LimitError(
            f"{atoms:,} atoms in {dimensions:,} dimensions are past the limit of {MAX_WEIGHTS:,} "
            f"weights. Use at most {MAX_WEIGHTS // dimensions:,} atoms."
        )
    random, place = generator(seed, "dictionary"), choose_device(device)
    standardise = not issparse(pool.values) if standardise is None else standardise
    scaling = fit_scaling(pool, by_column=standardise, whiten=whiten)
    _warn_if_unconstrained(len(pool), dimensions, atoms, k)
    batch_size = min(batch_size, len(pool))
    steps = steps or max(MIN_STEPS, math.ceil(PASSES * len(pool) / batch_size))

    directions = random.standard_normal((atoms, dimensions), dtype=np.float32)
    model = Autoencoder(torch.from_numpy(directions).to(place), k)
    trainer = Trainer(model, steps=steps, batch_size=batch_size, learning_rate=learning_rate)
    batches = shuffled_batches(pool, scaling, batch_size, random, place)
    with progress("Training the dictionary", math.ceil(steps / REPORT_EVERY)) as advance:
        for step in range(1, steps + 1):
            loss = trainer.step(next(batches))
            if step % REPORT_EVERY == 0 or step == steps:  # Reading it waits for the device.
                if not math.isfinite(unexplained := float(loss)):
                    raise InputError("Training diverged. Lower learning_rate.")
                advance(f"unexplained {unexplained:.3f}")

    learned = [parameter.cpu().numpy() for parameter in model.parameters]
    weights = Weights(
        scaling.mean, scaling.scale, scaling.whitening, int(k), bool(refit), pool.columns, *learned
    )
    settings = {
        "seed": seed,
        "steps": steps,
        "batch_size": batch_size,
        "learning_rate": trainer.learning_rate,
        "standardise": standardise,
        "whiten": whiten,
    }
    fit = weights.evaluate(pool, device=encoding_device(device))
    return Dictionary(**vars(weights), settings=plain(settings), fit=fit)


def train_ladder(embeddings: Any, *, seed: int = 1, device: str | None = None) -> Ladder:
    """Dictionaries of 2 to 256 atoms, as many of those sizes as the pool supports.

    A large dictionary cuts a broad topic into pieces, of which a short rule can use only one or
    two. Among many sizes, a topic is likely to be one atom at some size.
    """
    pool, random = read_embeddings(embeddings), generator(seed, "ladder")
    drawn = np.sort(random.permutation(len(pool))[:MOST_LADDER_ROWS])
    rows = directions_of(pool.rows(drawn))
    if len(rows := rows[rows.any(axis=1)]) < 2 * ROWS_PER_ATOM or rows.shape[1] < 2:
        raise InputError(
            f"Atoms need {2 * ROWS_PER_ATOM} texts that say something, in two or more dimensions."
        )
    sizes = [n for n in RUNGS if n <= min(len(rows) / ROWS_PER_ATOM, 4 * rows.shape[1])]
    # Whitening would raise fine detail above the broad topics.
    plain: dict[str, Any] = {"standardise": False, "whiten": False, "refit": False}
    rungs = (
        train_sae(
            Embeddings(rows, None, pool.columns),
            atoms=size,
            k=max(min(round(0.7 * size**0.5), 8, rows.shape[1] // 2), 1),
            seed=derive_seed(seed, f"{size} atoms"),
            steps=400,
            batch_size=128,
            learning_rate=0.01,
            device=device,
            **plain,
        )
        for size in sizes
    )
    return Ladder(tuple(rungs))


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
