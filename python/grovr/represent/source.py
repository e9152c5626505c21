"""Where a chain's atoms come from: observations, a model, and a dictionary or its pool."""

import hashlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from itertools import batched, count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, InputTypeError
from grovr.core.files import Json
from grovr.core.seeds import derive_seed
from grovr.represent.embedding import POOLINGS, Model, embed, embed_batches
from grovr.represent.ladder import AnyDictionary, dictionary_from
from grovr.represent.observations import Observations
from grovr.represent.scaling import WIDEST
from grovr.represent.sites import Sites
from grovr.represent.training import train_ladder, train_sae
from grovr.represent.vectors import Embeddings
from grovr.represent.words import TextEmbedder
from grovr.study.folder import StudyFolder

BATCHES_SAVED, PROBED = 64, 4


@dataclass(frozen=True)
class Steps:
    """What an interrupted chain had finished. Without a folder, nothing is kept."""

    folder: StudyFolder | None

    def saved(self, name: str) -> bytes | None:
        found = self.folder and self.folder.saved_outcome(f"\0{name}")
        return found[1] if found else None

    def save(self, name: str, content: bytes) -> bytes:
        if self.folder:
            self.folder.save_outcome(f"\0{name}", {}, content)  # No outcome has such a name.
        return content

    def once(self, name: str, make: Callable[[], Any]) -> bytes:
        return self.saved(name) or self.save(name, make().to_bytes())


@dataclass(frozen=True, kw_only=True)
class Source:
    """`run_chain`'s arguments of the same names. Nothing here sees a treatment or an outcome."""

    observations: Observations | None
    model: Model | None
    pooling: str | None
    layer: int | None
    embeddings: Embeddings | None
    dictionary: AnyDictionary | None
    pool: Embeddings | None
    atoms: int | None
    k: int | None
    other_seeds: int
    device: str | None

    def __post_init__(self) -> None:
        if not isinstance(self.observations, Observations | None):
            raise InputTypeError("observations must be Images(...), Tiles(...) or Texts(...).")
        check_choice("pooling", self.pooling or "mean", POOLINGS[:-1])
        check_number("other_seeds", self.other_seeds, 0, 20, whole=True)
        given = self.model is not None, self.embeddings is not None
        if all(given) or (not given[1] and not (self.is_text or (given[0] and self.observations))):
            raise InputError(
                "Give text=, or observations with a model to embed them, or else embeddings."
            )
        if self.model is None and (self.pooling or self.layer is not None):
            raise InputError("pooling= and layer= are for a pretrained model: give model= too.")
        if self.dictionary and any(x is not None for x in (self.pool, self.atoms, self.k)):
            raise InputError("A dictionary is already trained, so pool, atoms and k do not apply.")
        if not any(given) and self.origin != "own":
            raise InputError(
                "The built-in embedder is fitted to these texts, so its embeddings suit no other "
                "dictionary or pool. Give the model that made them, such as an embedder.npz."
            )

    @property
    def is_text(self) -> bool:
        return self.observations is not None and self.observations.kind == "text"

    @property
    def origin(self) -> str:
        return "given" if self.dictionary else "own" if self.pool is None else "pool"

    def of_sites(self, sites: Sites) -> Observations | None:
        if (given := self.observations) is None:
            return None
        ids = given.ids if given.has_ids else None
        return given.select(sites.keys_into(ids, len(given), f"{given.kind}s"))

    def recipe(self) -> Json:
        """Changes with anything that could change the atoms."""
        parts = (self.observations, self.embeddings, self.pool)
        learned = self.dictionary and hashlib.sha256(self.dictionary.to_bytes()).hexdigest()
        return {
            "inputs": [None if part is None else part.digest() for part in parts],
            "model": [self._model_mark(), self.pooling, self.layer],
            "dictionary": [learned, self.atoms, self.k, self.other_seeds],
        }

    def _model_mark(self) -> Any:
        """A function is known by what it makes of a few observations, and a folder by its files."""
        if self.model is None or self.observations is None:
            return None
        if callable(self.model):
            few = self.observations.select(self.observations.ids[:PROBED])
            return [f"{x:.3g}" for x in embed(few, self.model).to_numpy().ravel()]
        path = Path(self.model)
        files = (file for file in [path, *path.rglob("*")] if file.is_file())
        stamps = sorted((f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files)
        return stamps or os.fspath(self.model)

    def with_model(self, steps: Steps) -> "Source":
        """With the built-in embedder, where texts have no other."""
        if self.model is not None or self.embeddings is not None or self.observations is None:
            return self
        fitted = steps.once("embedder", partial(TextEmbedder.fit, self.observations.read()))
        return replace(self, model=TextEmbedder.from_bytes(fitted, "the embedder"))

    def embedded(self, sites: Sites, steps: Steps) -> tuple[Embeddings, Embeddings]:
        """The pool to train on, and the sites' own embeddings."""
        if (every := self.embeddings) is not None:
            own = every.select(sites.keys_into(every.ids, len(every), "embeddings"))
        else:
            used = self.of_sites(sites)
            assert used is not None and self.observations is not None
            # Observations that no row uses still help to train the dictionary.
            needed = self.observations if self.origin == "own" else used
            every = Embeddings(np.vstack([*self._parts(needed, steps)]), needed.ids)
            names = tuple(f"e{number}" for number in range(every.values.shape[1]))
            own = (every := replace(every, columns=names)).select(used.ids)
        return every if self.pool is None else self.pool, own

    def _parts(self, observations: Observations, steps: Steps) -> Iterator[Any]:
        files = takewhile(bool, (steps.saved(f"embeddings {number}") for number in count()))
        yield from (parts := [np.load(BytesIO(file or b"")) for file in files])
        if len(left := observations.ids[sum(map(len, parts)) :]):
            assert self.model is not None
            options: Json = {"pooling": self.pooling, "layer": self.layer, "device": self.device}
            batches = embed_batches(observations.select(left), self.model, **options)
            for number, group in enumerate(batched(batches, BATCHES_SAVED), len(parts)):
                np.save(file := BytesIO(), part := np.vstack(group))
                steps.save(f"embeddings {number}", file.getvalue())
                yield part

    def dictionaries(self, pool: Embeddings, seed: int, steps: Steps) -> Iterator[AnyDictionary]:
        """The study's own, and then those of the other seeds."""
        if self.dictionary:
            yield self.dictionary
            return
        others = (derive_seed(seed, f"dictionary {n}") for n in range(self.other_seeds))
        for each in (seed, *others):
            trained = steps.once(f"dictionary {each}", partial(self._train, pool, each))
            yield dictionary_from(trained, "the dictionary")

    def _train(self, pool: Embeddings, seed: int) -> AnyDictionary:
        """The paper's sizes, made smaller where the pool could not support them."""
        (rows, dimensions), atoms, k = pool.values.shape, self.atoms, self.k
        topical = self.is_text and dimensions <= WIDEST
        if topical and atoms is None and k is None:
            return train_ladder(pool, seed=seed, device=self.device)
        if atoms is None:
            atoms = int(np.clip(min(rows // 4, 4 * dimensions), 2, 1024))
        if k is None:
            k = int(np.clip(min(atoms // 12, dimensions // 4), 1, 25))
        return train_sae(pool, atoms=atoms, k=k, seed=seed, whiten=not topical, device=self.device)

    @property
    def model_name(self) -> str | None:
        """A folder goes by its last part, since a path can name a person."""
        if (model := self.model) is None:
            return None
        if isinstance(model, TextEmbedder):
            return "grovr's built-in embedder"
        if callable(model):
            return str(getattr(model, "__name__", type(model).__name__))
        return Path(model).resolve().name if Path(model).exists() else str(model)
