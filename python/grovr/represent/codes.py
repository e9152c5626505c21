"""Codes as named candidates, and the activity filter."""

import re
import zipfile
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, save_npz

from grovr.core.arrays import Ints, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError, LimitError
from grovr.core.files import PathLike, write_atomically
from grovr.core.levels import level_name
from grovr.data.inputs import Rows

type Atoms = Sequence[int | str] | Ints

MIN_ACTIVE = 5
MAX_CELLS = 10**9


def atom_name(atom: int) -> str:
    return f"atom_{atom}"


def atom_numbers(atoms: Atoms, count: int) -> list[int]:
    """The columns of the codes that names such as 12 and 'atom_12' stand for, each once."""
    numbers = []
    for atom in atoms:
        match = re.fullmatch(r"(?:atom_)?(\d+)", str(atom).strip())
        if match is None or int(match[1]) >= count:
            raise InputError(
                f"There is no atom '{atom}'. They run from atom_0 to atom_{count - 1}."
            )
        numbers.append(int(match[1]))
    return list(dict.fromkeys(numbers))


def active_atoms(codes: Any, *, min_active: int = MIN_ACTIVE, sites: VectorLike = None) -> Ints:
    """The atoms that are active in at least `min_active` rows, or distinct `sites` of the rows."""
    check_number("min_active", min_active, 0, whole=True)
    rows, atoms = coo_array(codes).nonzero()
    site = Rows.of(codes).clusters(sites, "sites")
    if site is not None:
        atoms = np.unique(site[rows].astype(np.int64) * codes.shape[1] + atoms) % codes.shape[1]
    return np.flatnonzero(np.bincount(atoms, minlength=codes.shape[1]) >= min_active)


def codes_frame(codes: Any, atoms: Atoms, *, ids: pd.Index | None = None) -> pd.DataFrame:
    """The chosen atoms as ordinary columns named atom_N."""
    numbers = atom_numbers(atoms, codes.shape[1])
    if codes.shape[0] * len(numbers) > MAX_CELLS:
        raise LimitError(
            f"A table of {codes.shape[0]:,} rows by {len(numbers):,} atoms is past the limit of "
            f"{MAX_CELLS:,} cells. Raise min_active, or give the sparse codes to grovr.nexis."
        )
    values = codes[:, numbers].astype(np.float64).toarray()
    return pd.DataFrame(values, index=ids, columns=[atom_name(n) for n in numbers], copy=False)


def save_codes(codes: Any, atoms: Atoms, path: PathLike, *, ids: pd.Index | None = None) -> None:
    """Write the chosen atoms in SciPy's sparse .npz layout, with `names` and `ids` beside them."""
    numbers = atom_numbers(atoms, codes.shape[1])
    with write_atomically(path, private=True) as partial:
        partial.write_bytes(sparse_file(codes[:, numbers], list(map(atom_name, numbers)), ids))


def sparse_file(values: Any, names: Sequence[str], ids: pd.Index | None) -> bytes:
    labels, file = {"names": names}, BytesIO()
    if ids is not None:
        labels["ids"] = [level_name(name) for name in ids]
    save_npz(file, values)
    with zipfile.ZipFile(file, "a") as archive:
        for name, texts in labels.items():
            with archive.open(f"{name}.npy", "w") as entry:
                np.save(entry, np.array(texts, dtype=str))
    return file.getvalue()
