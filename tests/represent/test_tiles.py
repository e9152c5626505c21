import numpy as np
import pytest

from grovr import InputError
from grovr.represent import Tiles, embed, exhibit, spectral_indices
from represent.samples import collection2, write_tile

# Blue, green, red, NIR, SWIR1 and SWIR2 of a patchy field.
FIELD = np.array([0.04, 0.08, 0.06, 0.35, 0.2, 0.1])[:, None, None]
FIELD = FIELD * np.random.default_rng(0).uniform(0.7, 1.3, (6, 10, 12))
WITH_COASTAL = np.concatenate([np.full((1, 10, 12), 0.5), FIELD])


def by_hand(pixels):
    b, g, r, n, s, _ = pixels
    indices = {
        "ndvi": (n - r) / (n + r),
        "ndwi": (g - n) / (g + n),
        "mndwi": (g - s) / (g + s),
        "ndbi": (s - n) / (s + n),
        "evi": 2.5 * (n - r) / (n + 6 * r - 7.5 * b + 1),
        "bsi": (s + r - n - b) / (s + r + n + b),
    }
    summaries = {"mean": np.mean, "sd": np.std}
    return {f"{i}_{name}": f(v) for i, v in indices.items() for name, f in summaries.items()}


def indices(folder, bands, profile, /, **options):
    write_tile(folder / "site.tif", bands, **profile)
    return spectral_indices(Tiles(folder, **options)).loc["site"].to_dict()


POSITIONS = {"blue": 6, "green": 5, "red": 4, "nir": 3, "swir1": 2}
LANDSAT7, LANDSAT8 = {"sensor": "landsat7"}, {"sensor": "landsat8"}
COLLECTION1 = np.rint(FIELD * 1e4).astype(np.int16)
LEVEL1 = np.rint((FIELD + 0.1) / 2e-5).astype(np.uint16)
NUMBERED = {"descriptions": [f"B{i}" for i in range(2, 8)]}
HAZE = np.array([0.07, 0, 0, 0, 0, 0])[:, None, None]


@pytest.mark.parametrize(
    ("bands", "profile", "options"),
    [
        (collection2(FIELD), {}, LANDSAT7),
        (collection2(WITH_COASTAL), {}, LANDSAT8),
        (collection2(FIELD), {"descriptions": [f"SR_B{i}" for i in range(2, 8)]}, LANDSAT8),
        (FIELD[::-1], {"descriptions": ["SWIR_2", "SWIR 1", "NIR", "Red", "Green", "Blue"]}, {}),
        (FIELD.astype(np.float32), {}, LANDSAT7),
        (LEVEL1, NUMBERED, LANDSAT8 | {"level": 1}),
        (collection2(FIELD), NUMBERED, LANDSAT8 | {"level": 2}),
        (FIELD[::-1], {}, {"bands": POSITIONS}),
        (COLLECTION1, {}, LANDSAT7 | {"scale": 1e-4}),
        (COLLECTION1.astype(np.uint16), {"scale": 1e-4}, LANDSAT7),
        (collection2(FIELD).astype(float), {}, LANDSAT7 | {"scale": 2.75e-5, "offset": -0.2}),
    ],
)
def test_every_layout_of_one_field_gives_the_same_indices(tmp_path, bands, profile, options):
    expected = by_hand(FIELD) | {"valid_share": 1}
    assert indices(tmp_path, bands, profile, **options) == pytest.approx(expected, abs=2e-4)


@pytest.mark.parametrize(
    ("bands", "mark", "profile", "options"),
    [
        (collection2(FIELD), 0, {}, {}),
        (FIELD, np.nan, {}, {}),
        (FIELD, -9999, {"nodata": -9999}, {}),
        (FIELD, -9999, {}, {"nodata": -9999}),
    ],
)
def test_a_gap_in_one_band_removes_the_pixel(tmp_path, bands, mark, profile, options):
    striped = bands.copy()
    striped[3, :3] = mark
    expected = by_hand(FIELD[:, 3:]) | {"valid_share": 0.7}
    found = indices(tmp_path, striped, profile, **LANDSAT7, **options)
    assert found == pytest.approx(expected, abs=2e-4)


def test_water_with_negative_reflectance_stays_in_range(tmp_path):
    lake = FIELD.copy()
    lake[2:5] = np.array([0.0101, -0.01, -0.01])[:, None, None]
    found = indices(tmp_path, lake, {}, **LANDSAT7)
    assert (found["ndvi_mean"], found["ndwi_mean"]) == (-1, 1)


@pytest.mark.parametrize(
    ("bands", "options", "message"),
    [
        (collection2(FIELD), LANDSAT8, "6 bands cannot be told apart"),
        (collection2(FIELD), {}, "give sensor="),
        (COLLECTION1.astype(np.uint16), LANDSAT7, "give scale="),
        (COLLECTION1, LANDSAT7, "give scale="),
        (collection2(FIELD) * 0, LANDSAT7, "no pixel has data"),
        (collection2(FIELD + HAZE), LANDSAT7, "may be of Level 1"),
        (FIELD[:4], {"bands": POSITIONS}, "no band 6"),
    ],
)
def test_a_tile_that_could_be_misread_is_refused_by_name(tmp_path, bands, options, message):
    with pytest.raises(InputError, match=f"site.tif: .*{message}"):
        indices(tmp_path, bands, {}, **options)


def test_a_function_gets_reflectance_in_band_order_with_gaps_filled(tmp_path):
    striped = collection2(WITH_COASTAL)
    striped[:, :3] = 0
    write_tile(tmp_path / "a.tif", striped)
    found = embed(Tiles(tmp_path, **LANDSAT8), lambda tiles: np.stack(tiles).mean(axis=(2, 3)))
    np.testing.assert_allclose(found.loc["a"], FIELD[:, 3:].mean(axis=(1, 2)), atol=1e-4)


def test_level_1_is_known_by_its_name_and_never_guessed(tmp_path):
    named = write_tile(tmp_path / "LC08_L1TP_171058.tif", LEVEL1, **NUMBERED)
    found = spectral_indices(Tiles([named], **LANDSAT8))["ndvi_mean"].item()
    assert found == pytest.approx(by_hand(FIELD)["ndvi_mean"], abs=2e-4)
    with pytest.raises(InputError, match="give level=1 or level=2"):
        Tiles([named.rename(tmp_path / "site.tif")], **LANDSAT8).check()


def test_false_colour_shows_what_differs_only_in_infrared(tmp_path):
    wet = FIELD * np.array([1, 1, 1, 0.1, 0.1, 1])[:, None, None]
    write_tile(tmp_path / "a.tif", FIELD)
    write_tile(tmp_path / "b.tif", wet)
    tiles = Tiles(tmp_path, **LANDSAT7)
    plain, false = (exhibit(tiles, [1, 0], false_colour=choice) for choice in (False, True))
    assert plain.most[0].content == plain.least[0].content
    plants, water = (np.asarray(e.content)[72, 72] for e in (*false.most, *false.least))
    assert plants.argmax() == 0 and plants[0] > 2 * int(water[0]) and "plants" in false.legend
