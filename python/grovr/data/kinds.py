"""What kind of covariate a column is, and refusal of those that would be misunderstood."""

from typing import Literal

import pandas as pd

from grovr.core.errors import InputError, InputTypeError
from grovr.core.levels import labels_of
from grovr.io.values import (
    ANY_NUMBER,
    DATE_LIKE,
    DATE_TYPES,
    ISO_DATE,
    NUMBER_LIKE,
    NUMERIC_TYPES,
    as_text,
    first_rows,
    strays,
)

type Kind = Literal["number", "boolean", "date", "ordered", "category"]

# Text with more levels is taken for ids, unless it is declared categorical.
MOST_UNDECLARED_LEVELS = 100
FEW_LEVELS = 10
WITH_UNIT = r"^[+-]?\d[\d.,]* ?([^\d\s.,+-][^\d]{0,11})$"
DECLARE = "declare it with categorical=, or as a pandas categorical"


def kind_of(name: str, series: pd.Series) -> Kind:
    """How a column is to be encoded. A pandas categorical counts as declared."""
    stored = pd.api.types.infer_dtype(series)
    nested = stored in ("mixed", "unknown-array") and not all(map(pd.api.types.is_hashable, series))
    if nested or stored in ("complex", "bytes"):
        raise InputTypeError(f"Column {name!r} must hold one number, date or word in each row.")
    if not series.count():
        raise all_missing(name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        if not all(label.named for label in labels_of(series)):
            return "number"
        return "ordered" if series.dtype.ordered else "category"
    if stored == "boolean" or series.dtype.kind == "b":
        return "boolean"
    if stored in NUMERIC_TYPES or series.dtype.kind in "iufm":
        return "number"
    if stored in DATE_TYPES or series.dtype.kind == "M":
        return "date"
    return _kind_of_text(name, as_text(series).dropna())


def _kind_of_text(name: str, text: pd.Series) -> Kind:
    if text.empty:
        raise all_missing(name)
    counts = text.value_counts()
    spellings = counts.index.to_series()
    distinct = spellings.str.casefold().nunique()
    many = distinct > MOST_UNDECLARED_LEVELS or distinct > max(FEW_LEVELS, len(text) / 2)

    def mostly(pattern: str) -> bool:
        fits = spellings.str.fullmatch(f"(?:{pattern})")
        by_spelling = distinct > FEW_LEVELS and fits.mean() > 0.5
        return bool(by_spelling or counts[fits].sum() >= len(text) / 2)

    def refuse(what: str, near: str, exact: str, advice: str) -> InputError:
        faulty = strays(text, ~text.str.fullmatch(exact).to_numpy(), near)
        return InputError(
            f"Column {name!r} looks like {what}, but has {first_rows(text, faulty)}. "
            f"Correct them, {advice}, or if the column holds categories, {DECLARE}."
        )

    if spellings.str.fullmatch(ANY_NUMBER).all():
        if not (many and spellings.str.fullmatch("0[0-9]+").any()):
            return "number"
    elif spellings.str.casefold().isin(["true", "false"]).all():
        return "boolean"
    elif spellings.str.fullmatch(ISO_DATE).all():
        return "date"
    elif mostly(DATE_LIKE):
        raise refuse("dates", DATE_LIKE, ISO_DATE, "say how they are written with date_format=")
    elif mostly(NUMBER_LIKE) or (distinct > FEW_LEVELS and _share_a_unit(spellings)):
        raise refuse("numbers", NUMBER_LIKE, ANY_NUMBER, "name missing marks with missing=")
    if many:
        raise InputError(
            f"Column {name!r} looks like an id or free text: it has {distinct:,} different values "
            f"in {len(text):,} rows, such as {first_rows(text, ~text.duplicated().to_numpy())}. "
            f"Leave it out, or if each value is a real category, {DECLARE}."
        )
    return "category"


def _share_a_unit(spellings: pd.Series) -> bool:
    units = spellings.head(1000).str.extract(WITH_UNIT, expand=False)
    return bool(units.value_counts().max() > 0.9 * len(units))


def all_missing(name: str) -> InputError:
    return InputError(f"Column {name!r} is missing in every row. Leave it out.")
