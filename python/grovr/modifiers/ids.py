"""The ids of sites and observations, and how a trial's rows find theirs."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.levels import level_name

PICTURE_ENDINGS = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")


def _spelling(value: object) -> str:
    """7, '007' and '007.png' are one id, as a spreadsheet and a camera would write it."""
    name = level_name(value).replace("\\", "/")
    if name.lower().endswith(PICTURE_ENDINGS):
        name = name.rpartition(".")[0]
    return re.sub(r"^0+(?=\d+$)", "", name)


def locate(keys: Iterable[object], ids: pd.Index, what: str) -> Ints:
    """The position of each key among `ids`. `what` names one of the things they identify."""
    codes, wanted = pd.factorize(pd.Series(keys), use_na_sentinel=False)
    known = pd.Index([level_name(name) for name in ids])
    sought = [level_name(key) for key in wanted]
    if not set(sought) <= set(known):
        known, sought = known.map(_spelling), [_spelling(key) for key in wanted]
    if known.has_duplicates:
        raise InputError(
            f"More than one {what} has the id {listing(known[known.duplicated()].unique())}. "
            "Give each an id of its own."
        )
    positions = known.get_indexer(pd.Index(sought))
    if (positions < 0).any():
        raise InputError(
            f"There is no {what} for {listing(wanted[positions < 0])}; the ids on offer are "
            f"{listing(ids, 3)}. Add what is missing, or drop those rows."
        )
    return np.asarray(positions[codes])
