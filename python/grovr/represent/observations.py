"""Pre-treatment images and texts, each under an id."""

import hashlib
import os
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from grovr.core.arrays import VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.files import Json, to_json
from grovr.data.inputs import as_series
from grovr.display.progress import progress
from grovr.modifiers.ids import PICTURE_ENDINGS, locate
from grovr.represent.pictures import NOT_ON_A_MAP, read_picture, white_level

if TYPE_CHECKING:
    from PIL.Image import Image

# What GIS tools, Windows and annotation tools leave beside pictures.
SIDECARS = (".csv", ".db", ".ini", ".json", ".md", ".msk", ".ovr", ".prj", ".tfw", ".txt", ".xml")
MOST_NAMED = 50
READ_TOGETHER = 16


class Observations(ABC):
    """Things to embed. `ids` names them, and a trial's key column refers to those names."""

    kind: ClassVar[str]

    def __init__(self, items: Sequence[Any], ids: VectorLike | None) -> None:
        self._items, self.has_ids = list(items), ids is not None
        self.ids = pd.RangeIndex(len(items)) if ids is None else _as_ids(ids)
        if not self._items:
            raise InputError(f"There are no {self.kind}s.")
        if len(self.ids) != len(self):
            raise InputError(f"There are {len(self.ids):,} ids for {len(self):,} {self.kind}s.")
        if self.ids.has_duplicates:
            raise InputError(
                f"More than one {self.kind} has the id "
                f"{listing(self.ids[self.ids.duplicated()].unique())}. Give each an id of its own."
            )

    def __len__(self) -> int:
        return len(self._items)

    def __repr__(self) -> str:
        return f"{len(self):,} {self.kind}s: {listing(self.ids, 3)}"

    def select(self, keys: Iterable[object]) -> Self:
        """The observations with these ids, in this order and under these spellings."""
        chosen = copy(self)
        chosen.ids = pd.Index(list(keys))
        chosen._items = [self._items[i] for i in locate(chosen.ids, self.ids, self.kind)]
        return chosen

    def digest(self) -> str:
        """Changes with any id, setting or item. Files are read, but not decoded."""
        digest = hashlib.sha256(to_json([self.settings, list(map(str, self.ids))]).encode())
        for item in self._items:
            if isinstance(item, Path):
                content = item.read_bytes() if item.is_file() else b""
            elif self.kind == "text":
                content = str(item).encode(errors="replace")
            else:
                content = np.asarray(item).tobytes()
            digest.update(hashlib.sha256(content).digest())
        return digest.hexdigest()

    @abstractmethod
    def _read(self, item: Any) -> Any:
        """What a model is given. Raises OSError or ValueError for what cannot be read."""

    @property
    def settings(self) -> Json:
        """The options with which new observations are read as these were."""
        return {}

    def example(self, loaded: Any) -> "Image | str":
        """One item of `read` as a person would look at it: a picture or a text."""
        return loaded  # type: ignore[no-any-return]

    def read(self) -> Iterator[Any]:
        """Each observation in turn. After a fault the rest are only checked, to name them all."""
        faults = []
        for name, item, loaded in zip(self.ids, self._items, self._attempts(), strict=True):
            if isinstance(loaded, Exception):
                faults.append(f"\n  {item if isinstance(item, Path) else name}: {loaded}")
            if not faults:
                yield loaded
        if faults:
            more = f"\n  and {len(faults) - MOST_NAMED:,} more" * (len(faults) > MOST_NAMED)
            raise InputError(
                f"{len(faults):,} of {len(self):,} {self.kind}s cannot be used. Mend or remove "
                f"them:{''.join(faults[:MOST_NAMED])}{more}"
            )

    def _attempts(self) -> Iterator[Any]:
        """Each observation or its fault. Files are decoded side by side."""

        def attempt(item: Any) -> Any:
            try:
                return self._read(item)
            except (OSError, ValueError) as error:
                return error

        if not isinstance(self._items[0], Path):
            yield from map(attempt, self._items)
            return
        with ThreadPoolExecutor() as threads:
            for items in batched(self._items, READ_TOGETHER):
                with warnings.catch_warnings():  # Not in the threads, where it is unsafe.
                    warnings.filterwarnings("ignore", NOT_ON_A_MAP)
                    loaded = list(threads.map(attempt, items))
                yield from loaded

    def check(self) -> None:
        """Read everything once, so that a bad file stops a long run at its start."""
        with progress(f"Checking {self.kind}s", len(self)) as advance:
            for _ in self.read():
                advance("")


def _as_ids(ids: VectorLike) -> pd.Index:
    """An index stays as it is, so that one which only numbers its rows can be told from ids."""
    return ids if isinstance(ids, pd.Index) else pd.Index(as_series(ids, "ids"), name="id")


def _refuse_folder(error: OSError) -> None:
    raise InputError(f"The folder '{error.filename}' cannot be read: {error.strerror}.")


def list_files(
    source: Any, ids: VectorLike | None, endings: tuple[str, ...]
) -> tuple[list[Any], VectorLike | None]:
    """The items of a folder, a mapping or a list, with their ids."""
    if isinstance(source, Mapping | pd.Series):
        ids = source.index if isinstance(source, pd.Series) else list(source)
        source = [item for _, item in source.items()]
    elif isinstance(source, str | os.PathLike):
        folder = Path(source)
        if not folder.is_dir():
            raise InputError(f"'{folder}' is not a folder.")
        found = sorted(
            (parent / name).relative_to(folder)
            for parent, _, names in folder.walk(on_error=_refuse_folder)
            for name in names
            if not name.lower().endswith(SIDECARS)
        )
        found = [file for file in found if not any(p.startswith(".") for p in file.parts)]
        if others := [file for file in found if file.suffix.lower() not in endings]:
            warnings.warn(
                f"'{folder}' also holds {listing(others, MOST_NAMED)}. Only files that end in "
                f"{', '.join(endings)} are read.",
                GrovrWarning,
                stacklevel=3,
            )
        found = [file for file in found if file.suffix.lower() in endings]
        return [folder / file for file in found], [f.with_suffix("").as_posix() for f in found]
    elif not isinstance(source, Iterable):
        raise InputTypeError(f"Give a folder, a list or a mapping; got {type(source).__name__}.")
    items = [Path(item) if isinstance(item, str | os.PathLike) else item for item in source]
    if ids is None and all(isinstance(item, Path) for item in items):
        ids = [item.stem for item in items]
    return items, ids


class Images(Observations):
    """Photographs or other pictures, read as upright RGB.

    source: a folder, searched with its subfolders, where a file's id is its path without the
        ending; a list of paths, Pillow images or 8-bit arrays; one array of shape
        (images, height, width[, 3]); or a mapping from ids to any of these.
    white: the value that is white in 16-bit pictures. By default 65,535, or less where the
        pictures use only the bottom of that range.
    """

    kind = "image"

    def __init__(
        self, source: Any, *, ids: VectorLike | None = None, white: float | None = None
    ) -> None:
        super().__init__(*list_files(source, ids, PICTURE_ENDINGS))
        if white is not None:
            check_number("white", white, 1)
        self.white = white or white_level(self._items)

    @property
    def settings(self) -> Json:
        return {"white": self.white}

    def _read(self, item: Any) -> "Image":
        return read_picture(item, self.white)


class Texts(Observations):
    """A column of text. A Series' index, or a mapping's keys, are the ids unless `ids` is given."""

    kind = "text"

    def __init__(self, texts: VectorLike, *, ids: VectorLike | None = None) -> None:
        if isinstance(texts, Mapping):
            texts = pd.Series(texts).rename_axis("id")
        series = as_series(texts, "texts")
        labelled = ids is None and isinstance(texts, pd.Series)
        super().__init__(series.tolist(), series.index if labelled else ids)
        self.column = texts.name if isinstance(texts, pd.Series) else None

    @classmethod
    def from_columns(cls, texts: pd.Series, keys: pd.Series) -> Self:
        """One text for each key, from a table that may repeat both."""
        pairs = pd.DataFrame({"id": keys, "text": texts}).dropna(subset="id").drop_duplicates()
        return cls(pd.Series(pairs["text"], name=texts.name), ids=pairs["id"])

    def _read(self, item: Any) -> str:
        if pd.isna(item):
            raise ValueError("it is missing; write a stand-in such as 'no answer' to keep its row")
        return str(item)
