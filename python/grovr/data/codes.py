"""Coded answers: 8 for "Don't know" or -99 for "not asked", which must not be taken as amounts."""

import re

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.levels import Label, labels_of, level_name
from grovr.core.precision import as_written
from grovr.data.notes import is_declared_numeric
from grovr.io.values import are_sheet_days

_is_no_answer = re.compile(
    r"\b(?:do(?:es)?(?: ?n[o'’`]?t| not) (?:know|remember|recall|apply)|refus(?:ed|al|es|e to)"
    r"|can(?:['’]?t| ?not) (?:say|choose|tell)|no (?:answer|response|reply|data|information)"
    r"|not (?:applicable|asked|answered|ascertained|available|stated|reported|recorded|known"
    r"|in universe)|(?:prefers?|rather) not|declined? to|non-?response|inapplicable"
    r"|no sabe|no contesta|no responde|ne sait pas|wei(?:ß|ss) nicht|keine angabe|não sabe)\b"
    r"|^\W*(?:[-\d]+\W+)?(?:dk|n/?a|niu|iap|nsp|dk/\w+|ns/n[cr]|refuse?|declined|skip(?:ped)?"
    r"|(?:system )?missing(?: data| values?)?|unknown|not sure|unsure|invalid|blank)"
    r"\W*(?:$|[-/,(])",
    re.IGNORECASE,
).search
_is_top_code = re.compile(
    r"\d.*(?:\+|more|over|above|older|less|under)|[<>≤≥]|top.?cod", re.I
).search
_is_yes_or_no = re.compile(
    r"\W*(?:\d+\W+)?(?:(yes|oui|s[ií]|sim|ja)|no|non|não|nein)\b", re.I
).match
# 99, 998, 9997, 99.9, 77, 888 and their like.
_is_long_code = re.compile(
    r"-?(?:9+[6-9](?:\.9+)?|99+[0-5]|8{2,}|7{2,}|6{3,})|-(?:66|9\.9+)"
).fullmatch
SHORT_CODES, MOST_CODES = (7, 8, 9), 9


def refuse_coded_answers(
    series: pd.Series, numbers: Floats, title: str, *, covariate: bool = False
) -> None:
    """Stop where labels or far-out values leave in doubt that `numbers` are amounts.

    A column with no name is a program's, and one declared `numeric` has been vouched for.
    """
    if not isinstance(series.name, str) or is_declared_numeric(series):
        return
    if covariate and are_sheet_days(series.name, numbers):
        raise InputError(
            f"{title} has numbers such as {_name(np.nanmax(numbers))}, which is how a spreadsheet "
            "stores dates. Read it with date_format='excel' if they are, or else name it in "
            "numeric=."
        )
    values, counts = np.unique(numbers[np.isfinite(numbers)], return_counts=True)
    rows = dict(zip(values.tolist(), counts.tolist(), strict=True)) if labels_of(series) else {}
    labels = {
        label.code: label for label in labels_of(series) if label.named and label.code in rows
    }
    codes = [code for code, label in labels.items() if _is_no_answer(label)]
    codes += [
        code
        for code in far_out_codes(values, counts, labelled=list(labels))
        if code not in codes and not _is_top_code(labels.get(code, ""))
    ]
    otherwise = ", in categorical= if they are categories" if covariate else ""
    if codes:
        real = ~np.isin(values, codes)
        shown = [_shown(code, labels, counts[values == code][0]) for code in sorted(codes)]
        marks = ",".join(f"{series.name}={_name(code)}" for code in sorted(codes))
        span = " to ".join(map(_name, values[real][[0, -1]])) if real.any() else "none"
        raise InputError(
            f"{title} has {', '.join(shown)}, beside values from {span}. If that means no answer, "
            f"read or declare the table with missing={marks!r}. Otherwise name the column "
            f"in numeric= to use every value as it stands{otherwise}."
        )
    if not covariate and _has_no_direction(values, labels):
        shown = [_shown(code, labels, rows[code]) for code in labels]
        raise InputError(
            f"{title} has {', '.join(shown)}, so a higher code may not mean more of it. Recode it "
            "as 1 and 0, name the answers to leave out in missing=, or name the column in "
            "numeric= to use these codes as amounts."
        )


def may_hold_codes(matrix: Floats) -> Bools:
    """The columns of a matrix that end in a whole number far from 0, or in one such as 99.9.

    It is a quick first look, which spares indicators and measurements the full one.
    """

    def suspect(end: float) -> bool:
        return end < 0 or end > 6 if end.is_integer() else bool(_is_long_code(f"{end:.6g}"))

    lows, highs = (end.reduce(matrix, initial=0.0).tolist() for end in (np.fmin, np.fmax))
    return np.array([any(map(suspect, ends)) for ends in zip(lows, highs, strict=True)], bool)


def _name(code: float) -> str:
    return level_name(float(as_written(np.array([code]))[0]) if code % 1 else code)


def _shown(code: float, labels: dict[float, Label], count: int) -> str:
    label = f" = {str(labels[code])!r}" if code in labels else ""
    return f"{_name(code)}{label} in {count:,} row{'s' * int(count != 1)}"


def _has_no_direction(values: Floats, labels: dict[float, Label]) -> bool:
    """Labels such as 1 = Employed, 2 = Unemployed, or yes before no among other answers."""
    if len(labels) < max(2, len(values)):
        return False
    said = {bool(m[1]): code for code, label in labels.items() if (m := _is_yes_or_no(label))}
    if len(said) == 2 and said[True] < said[False]:
        return True
    return len(labels) == 2 and set(labels) != {0, 1} and len(said) < 2


def far_out_codes(
    values: Floats, counts: Ints, *, labelled: list[float] | None = None
) -> list[float]:
    """Of a column's sorted distinct values, those at either end that look like codes.

    Zeros never do. Nor does a top code that real values run up to, or the end of a tail that
    thins out by ever longer steps.
    """

    def coded(value: float) -> bool:
        return bool(_is_long_code(_name(value))) or (value != 0 and value in (labelled or ()))

    def run(end: Floats, short: tuple[int, ...]) -> int:
        """How many values at this end could be codes, leaving two that are not."""
        like = [coded(v) or v in short for v in end[: min(MOST_CODES, len(end) - 2)].tolist()]
        return [*like, False].index(False)

    if len(values) < 3:
        return []
    below, above = run(values, tuple(range(-9, 0))), run(values[::-1], SHORT_CODES)
    # Each end is judged with the other's suspects set aside, or one would hide the other.
    suspect = sum(coded(v) and abs(v) > 9 for v in values[len(values) - above :].tolist())
    top = max(len(values) - suspect, min(below + 2, len(values)))
    for count in range(max(below, 1), 0, -1):
        low, rest = values[:count], values[count:top]
        named = [coded(v) for v in low.tolist()]
        if len(rest) > 1 and (
            (count <= below and _are_negative_codes(low, rest, counts, any(named)))
            or _is_far(-low[::-1], counts[:count], -rest[::-1], all(named))
        ):
            break
    else:
        count = 0
    found, values, counts = values[:count].tolist(), values[count:], counts[count:]
    for count in range(min(max(above, 1), len(values) - 2), 0, -1):
        high, rest = values[-count:], values[:-count]
        if (count <= above and _are_off_a_scale(high, rest, counts)) or _is_far(
            high, counts[-count:], rest, all(map(coded, high.tolist()))
        ):
            return [*found, *high.tolist()]
    return list(found)


def _is_far(ends: Floats, counts: Ints, rest: Floats, coded: bool) -> bool:
    """Whether `ends` lie further above `rest` than its own tail could reach."""
    gap, span = ends[0] - rest[-1], rest[-1] - rest[0]
    tail = rest[-1] - rest[-5:][0]
    if not coded:
        alone = len(ends) == 1 and ends[0] != 0 and ends[0] % 1 == 0
        return bool(alone and counts[0] >= 3 and len(rest) >= 5 and gap > 15 * span)
    if counts.sum() == 1:
        return bool(gap > 2 * span and gap > 10 * tail)
    return bool(gap > span / 4 and gap > 4 * tail)


def _are_negative_codes(low: Floats, rest: Floats, counts: Ints, long: bool) -> bool:
    """The only negative values of an amount that otherwise starts at zero or above."""
    if rest[0] < 0 or low[-1] >= 0 or np.array_equal(-low[::-1], rest[rest > 0]):
        return False
    rows, first_rows = counts[: len(low)], counts[len(low) :][:5]
    if low[-1] == -1 and list(rest[:2]) == [0, 1]:
        # A change or a scale runs through zero, and only a heap beyond a break is no part of it.
        return bool(((np.diff(low) > 3) & (np.cumsum(rows)[:-1] >= 3)).any())
    scale = len(rest) >= 5 or np.array_equal(rest, np.arange(1, len(rest) + 1))
    if not long and (rows.sum() < 2 or not (scale or low[0] <= -7)):
        return False
    # A tail thins out towards them. Codes stand beyond a wall or a gap, or in a heap.
    wall, heap = first_rows[0] >= 10, rows.max() >= max(3, 3 * first_rows.max())
    return bool(wall or heap or rest[0] - low[-1] > 4 * (rest[:5][-1] - rest[0]))


def _are_off_a_scale(high: Floats, rest: Floats, counts: Ints) -> bool:
    """7, 8 or 9 after a break in a short scale. A count thins out before it breaks off."""
    start, edge = rest[0], counts[len(rest) - 1]
    if start not in (0, 1) or not np.array_equal(rest, start + np.arange(len(rest))):
        return False
    gap, rows = high[0] - rest[-1], counts[len(rest) :].sum()
    if high[0] < 7 or gap < 2 or (gap == 2 and (high[-1] == 7 or rows < 2)):
        return False
    return bool(edge >= max(10, (0.01 if start else 0.05) * counts.sum()) or len(rest) == 2)
