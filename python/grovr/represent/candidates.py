"""A study's observations as columns: active atoms, and spectral indices for tiles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike
from grovr.represent.codes import active_atoms, codes_frame
from grovr.represent.dictionary import Dictionary, load_dictionary
from grovr.represent.embedding import Model, embed
from grovr.represent.observations import Observations
from grovr.represent.sites import Sites
from grovr.represent.spectral import NEEDED, VALID_SHARE, spectral_indices
from grovr.represent.tiles import Tiles
from grovr.represent.training import train_sae
from grovr.represent.vectors import Embeddings, read_embeddings


@dataclass(frozen=True)
class Represented:
    """`atoms`, `indices` and `observations` each have one entry for every site, in order."""

    atoms: pd.DataFrame
    indices: pd.DataFrame
    observations: Observations | None
    dictionary: Dictionary
    summary: Json


def represent_sites(
    sites: Sites,
    *,
    observations: Observations | None,
    model: Model | None,
    pooling: str,
    embeddings: Any,
    dictionary: Dictionary | PathLike | None,
    pool: Any,
    atoms: int | None,
    k: int | None,
    min_active: int,
    device: str | None,
    seed: int,
) -> Represented:
    """Nothing here sees a treatment or an outcome, so held-out rows may take part."""
    if (model is None) == (embeddings is None) or (model is not None and observations is None):
        raise InputError("Give observations with a model to embed them, or else embeddings.")
    if dictionary is not None and any(option is not None for option in (pool, atoms, k)):
        raise InputError("A dictionary is already trained, so pool, atoms and k do not apply.")
    if dictionary is not None and not isinstance(dictionary, Dictionary):
        dictionary = load_dictionary(dictionary)
    origin = "given" if dictionary is not None else "own" if pool is None else "pool"
    pool = None if pool is None else read_embeddings(pool)

    own, indices = None, pd.DataFrame(index=range(len(sites)))
    if observations is not None:
        ids = observations.ids if observations.has_ids else None
        own = observations.select(sites.keys_into(ids, len(observations), f"{observations.kind}s"))
        if isinstance(own, Tiles) and set(NEEDED) <= set(own.band_names):
            indices = spectral_indices(own).drop(columns=VALID_SHARE).reset_index(drop=True)
        elif model is None:
            own.check()
    if model is not None and observations is not None and own is not None:
        # Observations that no row uses still help to train the dictionary.
        needed = observations if origin == "own" else own
        source = read_embeddings(embed(needed, model, pooling=pooling, device=device))
        vectors = source.select(own.ids)
    else:
        source = read_embeddings(embeddings)
        vectors = source.select(sites.keys_into(source.ids, len(source), "embeddings"))

    if dictionary is None:
        dictionary = _train(source if pool is None else pool, atoms, k, seed, device)
    codes = dictionary.encode(vectors)
    table = codes_frame(codes, active_atoms(codes, min_active=min_active))
    if table.shape[1] == 0:
        raise InputError(
            f"No atom is active in {min_active} of the {len(sites):,} observations. Train fewer "
            "atoms, or raise k."
        )
    summary = {
        "kind": None if observations is None else observations.kind,
        "observations": len(sites),
        "key": sites.key,
        "model": _model_name(model),
        "dictionary": dictionary.to_dict() | {"origin": origin},
        "fit": dictionary.evaluate(vectors).to_dict(),
        "min_active": min_active,
    }
    return Represented(table, indices, own, dictionary, summary)


def _train(
    pool: Embeddings, atoms: int | None, k: int | None, seed: int, device: str | None
) -> Dictionary:
    """The paper's sizes, made smaller where the pool or the embeddings could not support them."""
    rows, dimensions = pool.values.shape
    if atoms is None:
        atoms = int(np.clip(min(rows // 4, 4 * dimensions), 2, 1024))
    if k is None:
        k = int(np.clip(min(atoms // 12, dimensions // 4), 1, 25))
    return train_sae(pool, atoms=atoms, k=k, seed=seed, device=device)


def _model_name(model: Model | None) -> str | None:
    """A folder goes by its last part, since a path can name a person."""
    if model is None:
        return None
    if callable(model):
        return str(getattr(model, "__name__", type(model).__name__))
    return Path(model).resolve().name if Path(model).exists() else str(model)
