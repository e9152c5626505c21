"""Prithvi-EO's loader against torch's own transformer layers, holding the same random weights."""

import json

import numpy as np
import pytest
import torch
from torch import nn

from grovr import InputError
from grovr.represent import Images, Tiles, embed
from represent.samples import write_tile

WIDTH, HEADS, SIZE, FRAMES = 16, 2, 32, 3
MEAN, SD = np.linspace(800, 2000, 6), np.linspace(1300, 1100, 6)
NAMES = {
    "self_attn.in_proj_": "attn.qkv.",
    "self_attn.out_proj": "attn.proj",
    "linear": "mlp.fc",
}


@pytest.fixture
def saved(tmp_path):
    torch.manual_seed(0)
    options = {"activation": "gelu", "layer_norm_eps": 1e-6, "batch_first": True}
    blocks = [
        nn.TransformerEncoderLayer(WIDTH, HEADS, 32, 0, norm_first=True, **options) for _ in "ab"
    ]
    patches, norm = nn.Conv3d(6, WIDTH, (1, 16, 16), (1, 16, 16)), nn.LayerNorm(WIDTH, 1e-6)
    model = nn.ModuleDict(
        {
            "blocks": nn.Sequential(*blocks),
            "patch_embed": nn.ModuleDict({"proj": patches}),
            "norm": norm,
        }
    )
    model.cls_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
    model.pos_embed = nn.Parameter(torch.zeros(1, 1 + FRAMES * 4, WIDTH))
    weights = {"decoder.mask_token": torch.zeros(1)}
    for name, values in model.requires_grad_(False).state_dict().items():
        for theirs, prithvis in NAMES.items():
            name = name.replace(theirs, prithvis)
        weights[f"encoder.{name}"] = values.add_(torch.randn_like(values) / 5)
    torch.save(weights, tmp_path / "Prithvi_EO_V1_100M.pt")
    settings = {"img_size": SIZE, "num_heads": HEADS, "mean": list(MEAN), "std": list(SD)}
    (tmp_path / "config.json").write_text(json.dumps({"pretrained_cfg": settings}))
    (tmp_path / "prithvi_mae.py").write_text("raise SystemExit")
    return model


def test_a_tile_is_standardised_resized_repeated_and_its_patches_averaged(saved, tmp_path):
    bands = np.random.default_rng(0).uniform(0.05, 0.3, (6, 20, 24)).astype(np.float32)
    backwards = dict(
        zip(["swir2", "swir1", "nir", "red", "green", "blue"], range(6, 0, -1), strict=True)
    )
    tiles = Tiles([write_tile(tmp_path / "a.tif", bands)], bands=backwards)
    standard = torch.tensor((10_000 * bands.T - MEAN) / SD, dtype=torch.float32).permute(2, 1, 0)
    frame = nn.Upsample((SIZE, SIZE), mode="bilinear")(standard[None])
    patches = saved.patch_embed.proj(torch.stack([frame] * FRAMES, dim=2)).flatten(2).mT
    tokens = torch.cat([saved.cls_token, patches], dim=1) + saved.pos_embed
    last = saved.norm(saved.blocks(tokens))[:, 1:]
    np.testing.assert_allclose(embed(tiles, tmp_path), last.mean(1), atol=1e-4)
    np.testing.assert_allclose(embed(tiles, tmp_path, pooling="tokens"), last[0], atol=1e-4)
    first = saved.blocks[0](tokens)[:, 1:].mean(1)
    np.testing.assert_allclose(embed(tiles, tmp_path, layer=1), first, atol=1e-3)
    with pytest.raises(InputError, match="takes Tiles"):
        embed(Images(np.zeros((1, 4, 4, 3), np.uint8)), tmp_path)


def test_weights_that_hold_code_are_refused(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    torch.save({"cls_token": Touch()}, tmp_path / "Prithvi_EO_V1_100M.pt")
    with pytest.raises(InputError, match="Cannot load"):
        embed(Tiles([tmp_path / "a.tif"]), tmp_path)
    assert not (tmp_path / "ran").exists()
