"""From what users say of prices and costs to arrays by row and arm."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from grovr.core.arms import match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.inputs import Rows

# One amount or column for every treatment, one under each arm's name, or a table of such columns.
type Price = float | VectorLike | Mapping[Hashable, float | VectorLike] | TableLike


def read_prices(rows: Rows, price: Price, arms: Sequence[Hashable]) -> Floats:
    """What each arm costs for each row, over what the control does."""

    def column(given: float | VectorLike) -> Floats:
        return rows.numbers(np.full(len(rows), given) if np.isscalar(given) else given, "Price")

    if not isinstance(price, Mapping) and np.shape(price)[1:] > (1,):
        price = dict(rows.align_frame(price, "price").items())
        if list(price) == list(range(len(arms))):
            price = dict(zip(arms, price.values(), strict=True))
    prices = np.zeros((len(rows), len(arms)))
    if isinstance(price, Mapping):
        named, given = arms[len(price) < len(arms) :], list(price.values())
        if (order := match_arms(list(price), named)) is None:
            raise InputError(
                f"price must name each of {listing(arms[1:])}; got {listing(list(price))}."
            )
        prices[:, -len(named) :] = np.column_stack([column(given[position]) for position in order])
    else:
        prices[:, 1:] = column(price)[:, None]
    prices = prices - prices[:, :1]
    if (prices < 0).any():
        raise InputError("price must not be negative, or less than the control's.")
    return prices


def charge(scores: Scores, prices: Floats | None, worth: float | None) -> Scores:
    """The scores with the prices as costs, when a unit of the outcome is `worth` that money."""
    if worth is None:
        return scores
    check_number("worth", worth, 0, strict=True)
    if prices is None:
        raise InputError("worth= sets the outcome against a price. Give price= too.")
    return replace(scores, costs=prices / worth + (0 if scores.costs is None else scores.costs))
