"""The encoder of NASA and IBM's Prithvi-EO, run from its weights alone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from grovr.core.errors import InputError
from grovr.represent.extra import choose_device
from grovr.represent.observations import Observations
from grovr.represent.pooling import Tokens, layer_number, pool
from grovr.represent.tiles import BANDS, Tiles

# Prithvi-EO-1.0-100M's settings, for a folder that holds only its weights.
VERSION_1 = {
    "img_size": 224,
    "num_heads": 12,
    "mean": (775.2290, 1080.9928, 1228.5855, 2497.2023, 2204.2139, 1610.8325),
    "std": (1281.5261, 1270.0298, 1399.4803, 1368.3446, 1291.6764, 1154.5057),
}
STORED_UNITS = 10_000  # The model's means and SDs are of reflectance times this.
PATCHES = "patch_embed.proj.weight"


class Prithvi:
    """A video transformer that is shown one tile as each of its frames, as in Cadei et al."""

    def __init__(
        self,
        file: Path,
        observations: Observations,
        pooling: str | None,
        layer: int | None,
        device: str | None,
    ) -> None:
        if not isinstance(observations, Tiles) or not set(BANDS) <= set(observations.band_names):
            raise InputError(f"Prithvi-EO takes Tiles with the bands {', '.join(BANDS)}.")
        if pooling in ("model", "last"):
            raise InputError(f"Prithvi-EO has no pooling={pooling!r}. Use pooling='mean'.")
        self.bands = [observations.band_names.index(name) for name in BANDS]
        self.pooling, self.device = pooling or "mean", choose_device(device)
        second = "v2" in file.name.lower()
        self.settings, self.epsilon = _settings(file, second), 1e-5 if second else 1e-6
        stored = torch.load(file, map_location="cpu", weights_only=True)
        self.weights = {
            name.removeprefix("encoder."): tensor.to(self.device, torch.float32)
            for name, tensor in stored.items()
            if not name.startswith("decoder")
        }
        blocks = (int(name.split(".")[1]) for name in self.weights if name.startswith("blocks."))
        self.depth = max(blocks) + 1
        self.layer = layer_number(layer, self.depth)
        patches = (self.settings["img_size"] // self.weights[PATCHES].shape[-1]) ** 2
        self.frames = (self.weights["pos_embed"].shape[1] - 1) // patches

    @torch.inference_mode()
    def __call__(self, tiles: list[Any]) -> Tensor:
        weights, video = self.weights, torch.cat([self._pixels(tile) for tile in tiles])
        patches = functional.conv3d(
            video[:, :, None].expand(-1, -1, self.frames, -1, -1),
            weights[PATCHES],
            weights["patch_embed.proj.bias"],
            stride=weights[PATCHES].shape[2:],
        )
        opening = weights["cls_token"].expand(len(tiles), -1, -1)
        states = torch.cat([opening, patches.flatten(2).mT], dim=1) + weights["pos_embed"]
        for number in range(self.layer):
            states = self._block(states, f"blocks.{number}")
        if self.layer == self.depth:
            states = self._norm(states, "norm")
        is_patch = (torch.arange(states.shape[1], device=self.device) > 0).expand(len(tiles), -1)
        return pool(Tokens(states, is_patch, is_patch), self.pooling)

    def _pixels(self, tile: Any) -> Tensor:
        mean, sd = (np.reshape(self.settings[name], (-1, 1, 1)) for name in ("mean", "std"))
        standard = (STORED_UNITS * tile[self.bands] - mean) / sd
        pixels = torch.tensor(standard[None], dtype=torch.float32, device=self.device)
        resized: Tensor = functional.interpolate(pixels, self.settings["img_size"], mode="bilinear")
        return resized

    def _block(self, states: Tensor, name: str) -> Tensor:
        mixed = self._linear(self._norm(states, f"{name}.norm1"), f"{name}.attn.qkv")
        heads = self.settings["num_heads"]
        by_head = mixed.view(*mixed.shape[:2], 3, heads, -1).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*by_head).transpose(1, 2).flatten(2)
        states = states + self._linear(attended, f"{name}.attn.proj")
        wide = self._linear(self._norm(states, f"{name}.norm2"), f"{name}.mlp.fc1")
        return states + self._linear(functional.gelu(wide), f"{name}.mlp.fc2")

    def _parameters(self, name: str) -> tuple[Tensor, Tensor]:
        try:
            return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        except KeyError as error:
            raise InputError(f"The Prithvi-EO weights lack {error}. Use a whole file.") from None

    def _linear(self, states: Tensor, name: str) -> Tensor:
        return functional.linear(states, *self._parameters(name))

    def _norm(self, states: Tensor, name: str) -> Tensor:
        weight, bias = self._parameters(name)
        return functional.layer_norm(states, weight.shape, weight, bias, self.epsilon)


def _settings(file: Path, second: bool) -> dict[str, Any]:
    config = file.with_name("config.json")
    given = json.loads(config.read_text()).get("pretrained_cfg", {}) if config.is_file() else {}
    if second and not set(VERSION_1) <= set(given):
        raise InputError(f"'{file.name}' needs the model's own config.json beside it.")
    return VERSION_1 | dict(given)
