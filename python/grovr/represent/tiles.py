"""Multi-band GeoTIFF tiles as surface reflectance."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.core.arrays import Floats, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.represent.extra import needs_extra
from grovr.represent.observations import Observations, list_files

if TYPE_CHECKING:
    from PIL.Image import Image

BANDS = ("blue", "green", "red", "nir", "swir1", "swir2")
# The number that each sensor gives to each of BANDS, and the bands of its usual stack.
SENSORS = {
    "landsat7": ((1, 2, 3, 4, 5, 7), (1, 2, 3, 4, 5, 7)),
    "landsat8": ((2, 3, 4, 5, 6, 7), (1, 2, 3, 4, 5, 6, 7)),
}
# USGS Collection 2's scale and offset at each level: unsigned 16-bit numbers, with 0 for no data.
LEVELS = {1: (0.00002, -0.1), 2: (0.0000275, -0.2)}
LEVEL_MARKS = {1: r"L1(TP|GT|GS)", 2: r"L2S[PR]|SR_?B\d"}
# Clear water comes out a little below zero, and snow or cloud a little above one.
PLAUSIBLE_REFLECTANCE = (-0.03, 1.6)
WHITE_REFLECTANCE = 0.3
# Each channel's band, and the reflectance at which it is full.
FALSE_COLOUR = {"nir": 0.6, "green": 0.3, "swir1": 0.5}
MAX_PIXELS = 25_000_000


class Tiles(Observations):
    """GeoTIFF tiles, each read as reflectance of shape (bands, height, width), NaN for no data.

    source: a folder, a list of paths, or a mapping from ids to paths, as for `Images`.
    sensor: "landsat7" or "landsat8". Bands are found by their descriptions (`SR_B4`, `B4`,
        `red`). Without descriptions a file must be the usual stack: B1–B5 and B7 for Landsat 7,
        B1–B7 for Landsat 8.
    bands: name → position in the file, from 1, for any other layout, in the order wanted.
    scale, offset: reflectance = value × scale + offset. By default the file's own, or else
        Collection 2's for a sensor's unsigned 16-bit files.
    level: Collection 2's processing level: 2 for surface reflectance, or 1 for Landsat 8's at the
        top of the atmosphere. By default what a file's name, tags or band descriptions say.
    nodata: a value that marks missing pixels, besides the file's own mask.
    """

    kind = "tile"

    def __init__(
        self,
        source: Any,
        *,
        ids: VectorLike | None = None,
        sensor: str | None = None,
        bands: Mapping[str, int] | None = None,
        scale: float | None = None,
        offset: float | None = None,
        nodata: float | None = None,
        level: int | None = None,
    ) -> None:
        check_choice("level", level, (None, *LEVELS))
        if level is not None and (sensor is None or scale is not None):
            raise InputError("level= chooses a sensor's scale: give sensor=, and no scale=.")
        check_choice("sensor", sensor, (None, *SENSORS))
        for name, position in (bands or {}).items():
            check_number(f"The position of band {name!r}", position, 1, whole=True)
        if scale is not None:
            check_number("scale", scale, 0, strict=True)
        elif offset is not None:
            raise InputError("offset needs scale too: reflectance = value × scale + offset.")
        super().__init__(*list_files(source, ids, (".tif", ".tiff")))
        self.band_names = tuple(name.lower() for name in bands or BANDS)
        self._positions = list(bands.values()) if bands else None
        self._sensor, self._scale, self._offset, self._nodata = sensor, scale, offset, nodata
        self._level = level

    @property
    def settings(self) -> Json:
        bands = self._positions and dict(zip(self.band_names, self._positions, strict=True))
        values = {"scale": self._scale, "offset": self._offset, "nodata": self._nodata}
        return {"sensor": self._sensor, "bands": bands, "level": self._level, **values}

    def _read(self, item: Path) -> Floats:
        with needs_extra("Reading GeoTIFF tiles"):
            import rasterio

        # Naming the driver keeps GDAL from following a disguised VRT to other files.
        with rasterio.open(item, driver="GTiff") as file:
            if file.width * file.height > MAX_PIXELS:
                raise ValueError(f"it has over {MAX_PIXELS:,} pixels; cut it into tiles")
            positions = self._find_bands(file.descriptions)
            stored = file.read(positions, masked=True)
            chosen = np.array(positions) - 1
            scale, offset = np.array(file.scales)[chosen], np.array(file.offsets)[chosen]
            described = " ".join(filter(None, file.descriptions))
            about = " ".join([item.name, described, *file.tags().values()])

        landsat = self._sensor is not None and stored.dtype == np.uint16
        if self._scale is not None:
            scale[:], offset[:] = self._scale, self._offset or 0.0
        elif landsat and (scale == 1).all():
            scale[:], offset[:] = LEVELS[self._find_level(about, described, stored)]
        missing = np.ma.getmaskarray(stored) | ~np.isfinite(stored.data)
        if self._nodata is not None:
            missing |= stored.data == self._nodata
        if any(np.allclose(offset, landsat) for _, landsat in LEVELS.values()):
            missing |= stored.data == 0
        # Exports often fill the margin with zeros and do not say so.
        missing = missing.any(axis=0) | (stored.data == 0).all(axis=0)
        if missing.all():
            raise ValueError("no pixel has data in every band")
        reflectance: Floats = stored.data * scale[:, None, None] + offset[:, None, None]
        _check_scale(reflectance[:, ~missing])
        reflectance[:, missing] = np.nan
        return reflectance

    def _find_level(self, about: str, descriptions: str, stored: Any) -> int:
        marked = [level for level, mark in LEVEL_MARKS.items() if re.search(mark, about, re.I)]
        if self._level is None and len(marked) != 1:
            # USGS calls a band B4 at Level 1, and SR_B4 at Level 2.
            if marked or re.search(r"\bB\d", descriptions, re.I) or self._is_hazy(stored):
                raise ValueError(
                    "it may be of Level 1, whose scale differs; give level=1 or level=2"
                )
            return 2
        level = self._level or marked[0]
        if level == 1 and self._sensor == "landsat7":
            raise ValueError("Landsat 7's Level 1 has a scale for each scene and band; use Level 2")
        return level

    def _is_hazy(self, stored: Any) -> bool:
        """Plants are greener than they are blue, unless the air's own light is left in."""
        bands = dict(zip(self.band_names, stored.filled(0).astype(float), strict=True))
        if not {"blue", "green", "red", "nir"} <= set(bands):
            return False
        plants = bands["nir"] > 1.5 * np.maximum(bands["red"], bands["blue"])
        if plants.mean() < 0.05:
            return False
        blue, green, red = (np.median(bands[name][plants]) for name in BANDS[:3])
        return bool(blue > 1.03 * green and green > 1.03 * red)

    def _find_bands(self, descriptions: tuple[str | None, ...]) -> list[int]:
        count = len(descriptions)
        if self._positions is not None:
            if max(self._positions) > count:
                raise ValueError(f"it has {count} bands, so no band {max(self._positions)}")
            return self._positions
        names = [re.sub("[ _]", "", (text or "").lower()) for text in descriptions]
        names = [re.sub(r"^(sr)?b(and)?0?(?=\d)", "b", name) for name in names]
        layouts = [(names, list(BANDS))]
        if self._sensor is not None:
            wanted, stack = ([f"b{number}" for number in part] for part in SENSORS[self._sensor])
            layouts.append((names, wanted))
            if not any(descriptions) and count == len(stack):
                layouts.append((stack, wanted))
        for held, wanted in layouts:
            if set(wanted) <= set(held):
                return [held.index(name) + 1 for name in wanted]
        raise ValueError(
            f"its {count} bands cannot be told apart; give "
            f"{'sensor=, or ' * (self._sensor is None)}each band's position in bands="
        )

    def example(self, loaded: Floats) -> "Image":
        """True colour, on one fixed stretch so that tiles can be compared."""
        colours = ("red", "green", "blue")
        if set(colours) <= set(self.band_names):
            shown = loaded[[self.band_names.index(colour) for colour in colours]]
        else:
            shown = loaded[:3] if len(loaded) >= 3 else loaded[[0, 0, 0]]
        return _picture(shown / WHITE_REFLECTANCE)

    def false_colour(self, loaded: Floats) -> "Image":
        """Near infrared as red and short-wave infrared as blue, which show plants and moisture."""
        if not set(FALSE_COLOUR) <= set(self.band_names):
            raise InputError(f"False colour needs the bands {', '.join(FALSE_COLOUR)}.")
        bands = [loaded[self.band_names.index(name)] / full for name, full in FALSE_COLOUR.items()]
        return _picture(np.stack(bands))


def _picture(channels: Floats) -> "Image":
    with needs_extra("Drawing tiles"):
        from PIL import Image

    brightness = np.clip(np.nan_to_num(channels), 0, 1) ** (1 / 1.6)
    return Image.fromarray(np.moveaxis(np.rint(255 * brightness), 0, -1).astype(np.uint8))


def _check_scale(pixels: Floats) -> None:
    low, high = PLAUSIBLE_REFLECTANCE
    typical = float(np.median(pixels))
    if not low <= typical <= high:
        raise ValueError(
            f"its median reflectance comes to {typical:.3g}, outside 0 to 1; give scale= and "
            "offset= (Collection 2: 0.0000275 and -0.2; Collection 1 and HLS: 0.0001 and 0)"
        )
