"""Levels of a category: their spelling, their order and the codes behind value labels."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints
from grovr.core.case import case_matters
from grovr.core.precision import as_written

TRUTH_WORDS = {"0": 0, "1": 1, "false": 0, "true": 1, "no": 0, "yes": 1}
NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?"

is_number = re.compile(NUMBER).fullmatch
_is_whole_with_point = re.compile(r"-?[0-9]+\.0+").fullmatch


class Label(str):
    """A value label that remembers its code, so that a column serves as words or as numbers.

    A code that the file left without a label stands as its own digits and is not `named`.
    """

    code: float
    named: bool

    def __new__(cls, text: str, code: float = np.nan, named: bool = True) -> "Label":
        label = super().__new__(cls, text)
        label.code, label.named = code, named
        return label


class Verbatim(str):
    """A level of a column whose letter case was declared to matter."""


def level_name(value: object) -> str:
    """A value as the name of a level. 2, 2.0 and '2.0' are one level, and '02' is another."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    name = str(value).strip()
    return name.partition(".")[0] if _is_whole_with_point(name) else name


def level_key(value: object) -> str:
    """What two spellings of one level have in common."""
    return unicodedata.normalize("NFC", level_name(value).casefold())


def spelling(value: object) -> str:
    """The key of a level whose letter case matters."""
    return unicodedata.normalize("NFC", level_name(value))


def find_level(levels: Sequence[object], name: object) -> int | None:
    """The position of the level that a user means: as spelt, or else in any letter case."""
    for key in (spelling, level_key):
        if len(found := [i for i, level in enumerate(levels) if key(level) == key(name)]) == 1:
            return found[0]
    return None


def factorized(series: pd.Series) -> tuple[Ints, list[object]]:
    """Each row's position among the distinct values, in which a single-precision 0.1 is 0.1."""
    codes, uniques = pd.factorize(series)
    if getattr(uniques, "categories", uniques).dtype == np.float32:
        return codes, as_written(np.asarray(uniques)).tolist()
    return codes, uniques.tolist()


def distinct_levels(series: pd.Series, *, ignore_case: bool = False) -> tuple[Ints, list[object]]:
    """Each row's level, or -1 if it is missing or blank, and each level as most often spelt.

    Levels are sorted, as numbers if all are numbers, so that storage makes no difference.
    """
    codes, values = factorized(series)
    keys, counts = [level_key(value) for value in values], np.bincount(codes[codes >= 0])
    if len(set(keys)) < len(keys) and not ignore_case and _case_matters(series, values, counts):
        keys = [spelling(value) for value in values]
    spelt = {keys[i]: values[i] for i in np.argsort(-counts, kind="stable")[::-1] if keys[i]}
    order = sorted(spelt, key=lambda key: (level_key(key), key))
    if all(map(is_number, order)):
        order.sort(key=Decimal)
    position = {key: i for i, key in enumerate(order)}
    recoded = np.array([*(position.get(key, -1) for key in keys), -1])
    return recoded[codes], [spelt[key] for key in order]


def _case_matters(series: pd.Series, values: list[object], counts: Ints) -> bool:
    levels: dict[str, Counter[str]] = defaultdict(Counter)
    for value, count in zip(values, counts.tolist(), strict=True):
        levels[level_key(value)][spelling(value)] += count
    return isinstance(values[0], Verbatim) or case_matters(
        series.name,
        [spelt for spelt in levels.values() if len(spelt) > 1],
        alone=len(levels.keys() - {""}) == 1,
        declared=isinstance(series.dtype, pd.CategoricalDtype),
    )


def keeping_case(series: pd.Series) -> pd.Series:
    """The column as a category whose levels may differ by letter case alone."""
    series = as_category(series)
    if labels_of(series) or pd.api.types.infer_dtype(series.cat.categories) != "string":
        return series
    return series.cat.rename_categories(
        pd.Index([*map(Verbatim, series.cat.categories)], dtype=object)
    )


def ignoring_case(series: pd.Series) -> pd.Series:
    """The column with each level in its commonest spelling."""
    if series.dtype.kind != "O" or labels_of(series):
        return series
    codes, levels = distinct_levels(series, ignore_case=True)
    spelt = pd.Series(np.array([*levels, None], object)[codes], series.index, name=series.name)
    return spelt.astype(series.dtype)


def labels_of(series: pd.Series) -> list[Label]:
    """The value labels of a column read from Stata, SPSS or R; none for any other column."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return []
    categories = series.dtype.categories
    return list(categories) if all(isinstance(c, Label) for c in categories) else []


def with_labels(series: pd.Series, labels: Mapping[float, str], *, ordered: bool) -> pd.Series:
    """Numeric codes as a categorical of `Label`s, unless no labelled code occurs."""
    if series.dtype.kind not in "iuf":  # SPSS and R also label pieces of text.
        return series.replace(dict(labels))
    words = {code: text.strip() for code, text in labels.items() if text.strip()}
    if not series.isin(list(words)).any():
        return series
    positions, codes = pd.factorize(series, sort=True)
    texts = pd.Series([words.get(code) or level_name(code) for code in codes])
    # Two codes with one label must stay two levels.
    shared = texts.map(level_key).duplicated(keep=False)
    categories = [
        Label(f"{text} ({level_name(code)})" if repeated else text, float(code), code in words)
        for text, code, repeated in zip(texts, codes, shared, strict=True)
    ]
    dtype = pd.CategoricalDtype(pd.Index(categories, dtype=object), ordered=ordered)
    return pd.Series(pd.Categorical.from_codes(positions, dtype=dtype), series.index)


def as_category(series: pd.Series) -> pd.Series:
    """The column declared categorical, with any value labels kept."""
    if labels := labels_of(series):
        named = pd.Index([Label(label, label.code) for label in labels], dtype=object)
        return series.cat.rename_categories(named)
    return series.astype("category")
