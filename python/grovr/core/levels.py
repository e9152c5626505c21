"""Levels of a category: their spelling, their order and the codes behind value labels."""

import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints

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


def level_name(value: object) -> str:
    """A value as the name of a level. 2, 2.0 and '2.0' are one level, and '02' is another."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    name = str(value).strip()
    return name.partition(".")[0] if _is_whole_with_point(name) else name


def level_key(value: object) -> str:
    """What two spellings of one level have in common."""
    return unicodedata.normalize("NFC", level_name(value).casefold())


def distinct_levels(series: pd.Series) -> tuple[Ints, list[object]]:
    """Each row's level, or -1 if it is missing or blank, and each level as most often spelt.

    Levels are sorted, as numbers if all are numbers, so that storage makes no difference.
    """
    codes, uniques = pd.factorize(series)
    values = uniques.tolist()
    keys = [level_key(value) for value in values]
    commonest = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    spelt = {keys[i]: values[i] for i in commonest[::-1] if keys[i]}
    order = sorted(spelt)
    if all(map(is_number, order)):
        order.sort(key=Decimal)
    position = {key: i for i, key in enumerate(order)}
    recoded = np.array([*(position.get(key, -1) for key in keys), -1])
    return recoded[codes], [spelt[key] for key in order]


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
