"""Sparse candidates from a file."""

from zipfile import BadZipFile

import numpy as np
from scipy import sparse

from grovr.core.errors import InputError
from grovr.core.files import PathLike
from grovr.modifiers.tables import Candidates


def load_candidates(path: PathLike) -> Candidates:
    """Read what `scipy.sparse.save_npz` writes, with any arrays `names` and `ids` stored beside it.

    Columns without names are atom_0, atom_1, …
    """
    try:
        values = sparse.load_npz(path)
        if hasattr(values, "check_format"):
            values.check_format(full_check=True)
        with np.load(path) as archive:
            names, ids = archive.get("names"), archive.get("ids")
    except FileNotFoundError:
        raise InputError(f"There is no file '{path}'.") from None
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"'{path}' is not a sparse matrix saved by scipy.sparse.save_npz: {error}"
        ) from None
    names = [f"atom_{j}" for j in range(values.shape[-1])] if names is None else names
    return Candidates(values.tocsr(), names=names, ids=ids)
