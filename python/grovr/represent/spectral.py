"""Vegetation, water, built-up and bare-soil indices, summarised for each tile."""

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.errors import InputError, InputTypeError
from grovr.display.progress import progress
from grovr.represent.tiles import Tiles

NEEDED = ("blue", "green", "red", "nir", "swir1")
VALID_SHARE = "valid_share"


def spectral_indices(tiles: Tiles) -> pd.DataFrame:
    """The mean and SD over each tile's pixels of NDVI, NDWI, MNDWI, NDBI, EVI and BSI.

    With N(a, b) = (a − b)/(a + b): NDVI = N(NIR, R), NDWI = N(G, NIR), MNDWI = N(G, SWIR1),
    NDBI = N(SWIR1, NIR), BSI = N(SWIR1 + R, NIR + B), EVI = 2.5(NIR − R)/(NIR + 6R − 7.5B + 1).

    Negative reflectance counts as zero. A pixel where an index is undefined or outside −1 to 1
    is left out of that index. `valid_share` is the share of the tile that has data.
    """
    if not isinstance(tiles, Tiles):
        raise InputTypeError("Spectral indices need Tiles(folder, sensor=...).")
    if absent := [name for name in NEEDED if name not in tiles.band_names]:
        raise InputError(f"Spectral indices need the bands {listing(absent)}. Add them to bands=.")
    rows = []
    with progress("Spectral indices", len(tiles)) as advance:
        for tile in tiles.read():
            valid = ~np.isnan(tile[0])
            bands = [tile[tiles.band_names.index(name)][valid].clip(0) for name in NEEDED]
            row = {}
            for name, pixels in _indices(*bands).items():
                kept = pixels[np.abs(pixels) <= 1]
                row[f"{name}_mean"] = kept.mean() if len(kept) else np.nan
                row[f"{name}_sd"] = kept.std() if len(kept) else np.nan
            rows.append({**row, VALID_SHARE: valid.mean()})
            advance("")
    return pd.DataFrame(rows, index=tiles.ids.rename("id"))


def _indices(
    blue: Floats, green: Floats, red: Floats, nir: Floats, swir1: Floats
) -> dict[str, Floats]:
    return {
        "ndvi": _contrast(nir, red),
        "ndwi": _contrast(green, nir),
        "mndwi": _contrast(green, swir1),
        "ndbi": _contrast(swir1, nir),
        "evi": _ratio(2.5 * (nir - red), nir + 6 * red - 7.5 * blue + 1),
        "bsi": _contrast(swir1 + red, nir + blue),
    }


def _contrast(first: Floats, second: Floats) -> Floats:
    return _ratio(first - second, first + second)


def _ratio(above: Floats, below: Floats) -> Floats:
    return above / np.where(below > 0, below, np.nan)
