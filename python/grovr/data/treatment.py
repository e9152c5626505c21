"""Which rows of a treatment column are treated, and which are controls."""

import numpy as np
import pandas as pd

from grovr.core.arms import ARM_WORDS
from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.core.levels import TRUTH_WORDS, Label, distinct_levels, find_level, level_key, level_name


def treated_rows(
    series: pd.Series, title: str, *, treated: object, control: object, allow_other: bool
) -> Floats:
    """1 for treated rows, 0 for controls, and NaN for rows that are missing or in neither arm."""
    codes, levels = distinct_levels(series)
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    commonest = np.argsort(-counts, kind="stable")[:6]
    listed = ", ".join(f"'{level_name(levels[i])}' ({counts[i]:,} rows)" for i in commonest)
    listed += ", …" if len(levels) > 6 else ""
    found = f"{title} has {len(levels):,} level{'s' * (len(levels) != 1)}: {listed or 'none'}."
    if len(levels) < 2:
        raise InputError(f"{found} It needs both treated and control rows.")
    if treated is None and control is None:
        truth = [_truth(level) for level in levels]
        if set(truth) != {0, 1}:
            advice = "Name the treated one with treated=."
            if len(levels) > 2:
                advice = "Choose two with treated= and control=."
            raise InputError(f"{found} {advice}")
        return np.array([*truth, np.nan], dtype=np.float64)[codes]
    named = {arm: name for arm, name in enumerate((control, treated)) if name is not None}
    chosen = {level_position(name, levels, found): arm for arm, name in named.items()}
    if len(chosen) < len(named):
        raise InputError(f"The treated and control levels are both '{treated}'.")
    if len(chosen) == 1 and len(levels) > 2:
        raise InputError(f"{found} Choose two with both treated= and control=.")
    if len(levels) > 2 and not allow_other:
        raise InputError(f"{found} Keep only the rows of the two chosen levels.")
    rest = np.nan if len(chosen) == 2 else float(treated is None)
    return np.array([*(chosen.get(i, rest) for i in range(len(levels))), np.nan])[codes]


def _truth(level: object) -> int | None:
    key = level_key(level)
    if not isinstance(level, Label):
        return TRUTH_WORDS.get(key)
    if level.code in (0, 1) and ARM_WORDS.get(key, level.code) == level.code:
        return int(level.code)
    return TRUTH_WORDS.get(key)


def level_position(name: object, levels: list[object], found: str) -> int:
    """The level that a user means: by its spelling, or else by its code or truth value."""
    key = level_key(name)
    spelt = [level_key(level) for level in levels]
    coded = [level_key(level.code) if isinstance(level, Label) else None for level in levels]
    truth = [TRUTH_WORDS.get(word) for word in spelt]
    if (position := find_level(levels, name)) is not None:
        return position
    if key in coded:
        return coded.index(key)
    if key in TRUTH_WORDS and truth in ([0, 1], [1, 0]):
        return truth.index(TRUTH_WORDS[key])
    raise InputError(f"{found} None is '{name}'.")
