"""One picture, from a file, a Pillow image or an array, as upright 8-bit RGB."""

import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.core.errors import GrovrWarning
from grovr.represent.extra import needs_extra

if TYPE_CHECKING:
    from PIL.Image import Image

NOT_ON_A_MAP = "Dataset has no geotransform"
FULL_RANGE, SAMPLED = 65_535, 32
BITS_TAG, ORIENTATION_TAG = 258, 274
DRIVERS = {"TIFF": "GTiff", "PNG": "PNG"}


def read_picture(item: Any, white: float) -> "Image":
    with needs_extra("Reading images"):
        from PIL import Image

    try:
        if isinstance(item, Path):
            with Image.open(item) as opened:
                image = _upright(opened, white)
        elif isinstance(item, Image.Image):
            image = _upright(item, white)
        elif np.asarray(item).dtype == np.uint8 and np.ndim(item) in (2, 3):
            image = Image.fromarray(np.asarray(item))
        else:
            raise ValueError("an array must be uint8, of shape (height, width[, 3])")
    except (Image.DecompressionBombError, SyntaxError, TypeError) as error:
        raise ValueError(error) from None
    if image.mode in ("I", "F"):
        raise ValueError("its 32-bit values have no fixed range; read a GeoTIFF as a tile")
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert("RGB")


def _upright(image: "Image", white: float) -> "Image":
    from PIL import Image, ImageOps

    turn = image.getexif().get(ORIENTATION_TAG, 1) if image.format == "TIFF" else None
    if (deep := _deep_values(image)) is not None:
        # Opacity keeps the full range, whatever the colours use.
        full = [white] * 3 + [FULL_RANGE] if deep.shape[2:] == (4,) else white
        if turn is None or deep.ndim == 2:  # Pillow turns a TIFF itself as it loads it.
            turn = image.getexif().get(ORIENTATION_TAG, 1)
        image = Image.fromarray(np.rint(255 * np.clip(deep / full, 0, 1)).astype(np.uint8))
        image.getexif()[ORIENTATION_TAG] = turn
    return ImageOps.exif_transpose(image)


def _deep_values(image: Any) -> Any:
    """A 16-bit picture's values, of which Pillow would keep only the top half in colour."""
    if image.mode.startswith("I;16"):
        return np.asarray(image)
    if image.format not in DRIVERS or image.mode not in ("RGB", "RGBA") or not image.filename:
        return None
    bits = getattr(image, "tag_v2", {}).get(BITS_TAG, ())
    if 16 not in bits and not any(";16" in str(tile.args) for tile in image.tile):
        return None
    with needs_extra("Reading 16-bit colour"):
        import rasterio

    with rasterio.open(image.filename, driver=DRIVERS[image.format]) as file:
        bands = file.read()[: len(image.mode)]
    return np.moveaxis(bands[[0, 0, 0, 1]] if len(bands) == 2 else bands, 0, -1)


def white_level(items: list[Any]) -> int:
    """One level for all the 16-bit pictures, so that they stay comparable."""
    with needs_extra("Reading images"):
        from PIL import Image

    brightest = []
    pictures = [
        item
        for item in items
        if isinstance(item, Image.Image)
        or (isinstance(item, Path) and item.suffix.lower() in (".png", ".tif", ".tiff"))
    ]
    for item in pictures[:: len(pictures) // SAMPLED + 1]:
        # A file that cannot be read is named later, with all the others.
        with (
            suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
            warnings.catch_warnings(action="ignore"),
            Image.open(item) if isinstance(item, Path) else nullcontext(item) as image,
        ):
            if (deep := _deep_values(image)) is not None:
                brightest.append(np.quantile(np.atleast_3d(deep)[:, :, :3], 0.99))
    if not brightest or max(brightest) > FULL_RANGE / 4:
        return FULL_RANGE
    white: int = 2 ** max(int(max(brightest)).bit_length(), 8) - 1
    warnings.warn(
        f"These 16-bit pictures use little of their range, so {white:,} is taken as white. Give "
        f"white={white} for any others that are to be compared with them.",
        GrovrWarning,
        stacklevel=3,
    )
    return white
