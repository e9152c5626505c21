"""A table that was pasted under itself, which makes every interval too narrow."""

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.data.notes import reading_of

# Few columns of few values repeat by chance, but twenty patterns do not all come in pairs.
FEWEST_PATTERNS, NEARLY_ALL = 20, 0.95
SAMPLED = 100


def _has_ids(frame: pd.DataFrame) -> bool:
    """Whether a sample shows that the first column is text that seldom repeats. It is quick."""
    if len(frame) < 10_000 or frame.columns[:1].isin([""]).all() or frame.dtypes.iloc[0] != "str":
        return False
    first = frame.iloc[:, 0]
    sample = first.iloc[:: len(first) // SAMPLED]
    return bool((first[first.isin(sample)].value_counts() == 1).sum() > SAMPLED / 2)


def duplication(frame: pd.DataFrame) -> str | None:
    """A sentence, if nearly every distinct row is there twice, three times or so on."""
    if _has_ids(frame):
        return None
    patterns = np.zeros(len(frame), np.int64)
    for name, column in frame.items():
        if name == "":  # Row names differ even so.
            continue
        try:
            codes, values = pd.factorize(column, use_na_sentinel=False)
        except (TypeError, NotImplementedError):  # Lists and the like cannot be compared.
            codes, values = pd.factorize(column.map(repr))
        patterns = pd.factorize(patterns * len(values) + codes)[0]
        if (np.bincount(patterns) == 1).sum() > (1 - NEARLY_ALL) * len(frame):
            return None
    counts = np.bincount(patterns)
    if len(counts) < FEWEST_PATTERNS:
        return None
    for copies in (int(np.gcd.reduce(counts)), 2, 3):
        if copies > 1 and (repeated := counts % copies == 0).mean() >= NEARLY_ALL:
            first, second = frame.index[patterns == repeated.argmax()][:2]
            return (
                f"{'Every' if repeated.all() else 'Nearly every'} row is there "
                f"{'twice' if copies == 2 else f'{copies:,} times'}: row {second} repeats row "
                f"{first}, for one."
            )
    return None


def refuse_duplicated(frame: pd.DataFrame) -> None:
    if not reading_of(frame).get("keep_duplicates") and (found := duplication(frame)):
        raise InputError(
            f"{found} Copies make intervals too narrow and let a rule be judged on rows that it "
            "has seen. Remove them, or if they are different people, pass keep_duplicates=True "
            "when the table is read or declared."
        )
