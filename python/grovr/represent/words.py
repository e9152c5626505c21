"""The built-in embedder: latent semantic analysis, which needs no download."""

import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy import sparse

from grovr.core.errors import InputError
from grovr.core.files import PathLike, write_atomically
from grovr.core.formats import Format
from grovr.represent.terms import commonest, count_terms, words_of
from grovr.represent.vectors import Singles

EMBEDDER = Format("text embedder", 1)
DIMENSIONS, FEWEST_TEXTS, MOST_WORDS = 128, 3, 30_000


@dataclass(frozen=True, repr=False, eq=False)
class TextEmbedder:
    """TF-IDF weights of a text's words, projected on the leading directions of a set of texts.

    It is a model for `embed`. It holds words that as few as three texts use, so keep it private.
    """

    vocabulary: list[str]
    rarity: Singles
    directions: Singles

    @classmethod
    def fit(cls, texts: Iterable[str]) -> "TextEmbedder":
        from sklearn.utils.extmath import randomized_svd

        texts = list(texts)
        vocabulary = commonest(map(words_of, texts), FEWEST_TEXTS, MOST_WORDS)
        if len(vocabulary) < 2:
            raise InputError(
                f"The texts have too few words in common to embed: {len(vocabulary)} that "
                f"{FEWEST_TEXTS} or more use. Check that this is the column of free text."
            )
        counts = count_terms(map(words_of, texts), vocabulary)
        rarity = (1 + np.log(len(texts) / (counts > 0).sum(axis=0))).astype(np.float32)
        size = min(DIMENSIONS, *counts.shape)
        directions = randomized_svd(_weights(counts, rarity), size, random_state=0)[2]
        return cls(vocabulary, rarity, np.ascontiguousarray(directions.T, np.float32))

    def __call__(self, texts: list[str]) -> Singles:
        counts = count_terms(map(words_of, texts), self.vocabulary)
        return np.asarray(_weights(counts, self.rarity) @ self.directions)

    def __repr__(self) -> str:
        return (
            f"Embedder of {len(self.vocabulary):,} words in {self.directions.shape[1]} dimensions"
        )

    def to_bytes(self) -> bytes:
        words, buffer = np.frombuffer("\n".join(self.vocabulary).encode(), np.uint8), BytesIO()
        np.savez(
            buffer,
            format=EMBEDDER.number,
            words=words,
            rarity=self.rarity,
            directions=self.directions,
        )
        return buffer.getvalue()

    def save(self, path: PathLike) -> None:
        with write_atomically(path, private=True) as file:
            file.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: PathLike) -> "TextEmbedder":
        if not Path(path).is_file():
            raise InputError(f"There is no saved embedder at '{path}'.")
        return cls.from_bytes(Path(path).read_bytes(), path)

    @classmethod
    def from_bytes(cls, content: bytes, path: PathLike) -> "TextEmbedder":
        try:
            with np.lib.npyio.NpzFile(BytesIO(content), allow_pickle=False) as saved:
                number, words = int(saved["format"]), saved["words"].tobytes().decode()
                embedder = cls(words.split("\n"), saved["rarity"], saved["directions"])
            embedder([""])  # Fails if the arrays do not go together.
        except (zipfile.BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"'{path}' is not an embedder saved by grovr, or is damaged ({error})."
            ) from None
        EMBEDDER.check(number, path)
        return embedder


def _weights(counts: sparse.csr_array, rarity: Singles) -> sparse.csr_array:
    """A repeated word counts for less each time, and every text has unit length."""
    weights = counts.copy()
    weights.data = (1 + np.log(counts.data)) * rarity[counts.indices]
    lengths = np.sqrt(weights.power(2).sum(axis=1))
    weights.data /= np.repeat(lengths, np.diff(weights.indptr))
    return weights
