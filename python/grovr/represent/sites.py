"""The distinct observations behind a study's rows, and where they are."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.columns import find
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.inputs import Rows

SHARE_SHOWN = 0.8
CELL_DEGREES = (0.05, 0.1, 0.25, 0.5, 1, 2, 5, 10, 30)


@dataclass(frozen=True)
class Sites:
    """Rows with one key share a site, and so an observation. Without a key, a row is a site.

    of_row: the site of each of the study's rows.
    first_row: where each site first comes in the whole table, which has `table_rows` rows.
    """

    key: str | None
    ids: pd.Index
    of_row: Ints
    first_row: Ints
    table_rows: int

    @classmethod
    def of(cls, table: pd.DataFrame, used: Ints, key: str | None) -> "Sites":
        rows = table.iloc[used]
        keys = rows.index if key is None else Rows.of(rows).complete(rows[key], "Key")
        of_row, ids = pd.factorize(keys)
        first = used[np.unique(of_row, return_index=True)[1]]
        return cls(key, pd.Index(ids), of_row, first, len(table))

    def __len__(self) -> int:
        return len(self.ids)

    def keys_into(self, ids: pd.Index | None, count: int, what: str) -> pd.Index:
        """What to select from `count` things: by id, or by the table's order if they have none."""
        if ids is None:
            if count != self.table_rows:
                raise InputError(
                    f"The {count:,} {what} have no ids, so they are paired with the table's "
                    f"{self.table_rows:,} rows by position. Give one for each row, or give ids."
                )
            return pd.Index(self.first_row)
        if self.key is not None and ids.name is None and ids.dtype.kind in "iu":
            raise InputError(
                f"The {what} are only numbered, and those numbers need not be the values of "
                f"{self.key!r}. Index them by that column, or name their index."
            )
        return self.ids

    def mean(self, values: Floats) -> Floats:
        """Each site's mean over those of its rows that have a value."""
        return np.asarray(pd.Series(values).groupby(self.of_row).mean(), dtype=np.float64)


def positions(rows: pd.DataFrame, coordinates: tuple[str, str], sites: Sites) -> Floats:
    """Each site's longitude and latitude in degrees, or NaN."""
    if isinstance(coordinates, str) or len(coordinates) != 2:
        raise InputError("coordinates must name two columns: longitude, then latitude.")
    if coordinates[0].lower().startswith("lat") or coordinates[1].lower().startswith("lon"):
        raise InputError("Give the coordinates as longitude first, then latitude.")
    found = []
    for name, limit in zip(coordinates, (180, 90), strict=True):
        degrees = Rows.of(rows).numbers(rows[find(rows, name)], "Coordinate", allow_missing=True)
        if (np.abs(degrees) > limit).any():
            raise InputError(
                f"Coordinate column {name!r} reaches {np.nanmax(np.abs(degrees)):g}. Give "
                "longitude and latitude in degrees."
            )
        found.append(sites.mean(degrees))
    return np.column_stack(found)


def site_map(places: Floats, layers: dict[str, Floats], *, exact: bool) -> Json:
    """Each layer's value at every site, or else its mean over grid cells of ten or more sites.

    The grid is the finest on which such cells hold most sites. Other cells are left out.
    """
    located = np.isfinite(places).all(axis=1)
    table = pd.DataFrame(layers, index=range(len(places)), dtype=float)[located]
    size, spots, counts = None, places[located], np.ones(located.sum(), dtype=int)
    if not exact:
        for size in CELL_DEGREES:
            centres = (np.floor(places[located] / size) + 0.5) * size
            spots, cell, counts = np.unique(
                centres, axis=0, return_inverse=True, return_counts=True
            )
            if counts[counts >= FEWEST_PUBLISHED].sum() >= SHARE_SHOWN * located.sum():
                break
        cells, full = table.groupby(cell.ravel()), counts >= FEWEST_PUBLISHED
        table = cells.mean().where(cells.count() >= FEWEST_PUBLISHED)[full]
        spots, counts = spots[full], counts[full]
    return {
        "cell_degrees": size,
        "longitude": spots[:, 0],
        "latitude": spots[:, 1],
        "sites": counts,
        "layers": {name: table[name].to_numpy() for name in layers},
        "left_out": len(places) - int(counts.sum()),
    }
