"""Whether spellings that differ only in letter case are slips of typing, or different levels."""

import re
from collections.abc import Mapping, Sequence

from grovr.core.columns import listing
from grovr.core.errors import InputError

SHORT_WORDS = {"no", "y", "n", "m", "f", "ok", "sí", "si", "ja"}
# The other spellings of a level are slips if they hold no more of its rows than this.
SLIP_SHARE = 0.05

_letter_runs = re.compile(r"[^\W\d_]+").findall


def case_matters(
    name: object, clashes: Sequence[Mapping[str, int]], *, alone: bool, declared: bool
) -> bool:
    """`clashes` counts the rows of each spelling, for each level that would have several.

    `alone` says that merging would leave one level, and `declared` that the user called the
    column a category. Where neither settles it, the column is refused.
    """
    codes = [spelt for spelt in clashes if not _is_one_word(list(spelt))]
    if codes and (alone or declared):
        return True
    if doubtful := [spelt for spelt in codes if not _has_only_slips(list(spelt.values()))]:
        raise InputError(
            f"{'A column' if name is None else f'Column {name!r}'} has {listing(doubtful[0])}, "
            "which differ only in letter case. Name it in case_sensitive= if they are different, "
            "or in ignore_case= if they are the same."
        )
    return False


def is_word(text: str) -> bool:
    """North and no are words, whose case means nothing. AA and b7 are codes."""
    runs = _letter_runs(text.casefold())
    return text.casefold() in SHORT_WORDS or any(len(r) > 2 and len(set(r)) > 1 for r in runs)


def _is_one_word(spellings: list[str]) -> bool:
    """Whether they differ as north, North and NORTH do."""
    places = [set(runs) for runs in zip(*map(_letter_runs, spellings), strict=False)]
    usual = all(run.isupper() or run[1:] == run[1:].lower() for runs in places for run in runs)
    differing = [min(runs) for runs in places if len(runs) > 1]
    return usual and any(map(is_word, differing))


def _has_only_slips(counts: list[int]) -> bool:
    return sum(counts) - max(counts) <= max(SLIP_SHARE * sum(counts), sum(counts) >= 5)
