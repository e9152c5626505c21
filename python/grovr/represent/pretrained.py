"""A frozen transformers model, by hub name or folder, as a function from a batch to vectors."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import transformers

from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.represent.extra import choose_device
from grovr.represent.observations import Observations
from grovr.represent.tiles import Tiles


class Pretrained:
    """Runs no code from the model's folder. `truncated` counts the texts that were cut short."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        observations: Observations,
        pooling: str,
        device: str | None,
    ) -> None:
        self.name, self.observations, self.pooling = os.fspath(name), observations, pooling
        self.device = choose_device(device)
        self.is_text = observations.kind == "text"
        self.truncated = 0
        with self._loading():
            self.model = self._load_model()
            self.prepare = self._load_preparation()

    @contextmanager
    def _loading(self) -> Iterator[None]:
        logging = transformers.logging
        verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield
        except InputError:
            raise
        except Exception as error:  # The hub, safetensors and tokenizers each have their own.
            raise InputError(
                f"Cannot load the model '{self.name}': {error}\nGive a hub name that can be "
                "reached, or a folder written by save_pretrained. Wrap any other model in a "
                "function, and pass that."
            ) from error
        finally:
            logging.set_verbosity(verbosity)
            if bars:
                logging.enable_progress_bar()

    def _load_model(self) -> Any:
        model, loaded = transformers.AutoModel.from_pretrained(
            self.name, trust_remote_code=False, dtype=torch.float32, output_loading_info=True
        )
        # transformers fills absent weights with random numbers.
        unused = ("decoder.",) if self.pooling == "model" else ("decoder.", "pooler.")
        absent = [key for key in loaded["missing_keys"] if not key.startswith(unused)]
        if absent:
            raise InputError(
                f"The model '{self.name}' has no weights for {listing(sorted(absent), 3)}, so its "
                "embeddings would be partly random. Use a complete checkpoint"
                + (", or pooling='mean'." if self.pooling == "model" else ".")
            )
        self.is_dual = hasattr(model, "text_model") and hasattr(model, "vision_model")
        if model.config.is_encoder_decoder:
            model = model.get_encoder()
        if not self.is_dual and (model.main_input_name == "input_ids") != self.is_text:
            raise InputError(f"The model '{self.name}' does not take {self.observations.kind}s.")
        if hasattr(model.config, "mask_ratio"):
            model.config.mask_ratio = 0.0  # Masked autoencoders hide patches even when frozen.
        self.config = model.config
        if self.is_dual:
            self.config = self.config.text_config if self.is_text else self.config.vision_config
        return model.to(self.device).eval()

    def _load_preparation(self) -> Any:
        if self.is_text:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                self.name, trust_remote_code=False, padding_side="right"
            )
            # Without its files, transformers makes a tokenizer that knows no words.
            if len(tokenizer) <= len(tokenizer.all_special_tokens):
                raise InputError(f"The model '{self.name}' has no tokenizer. Save one beside it.")
            tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
            return tokenizer
        channels = getattr(self.config, "num_channels", 3)
        bands = len(self.observations.band_names) if isinstance(self.observations, Tiles) else 3
        if channels not in (3, bands):
            raise InputError(
                f"The model '{self.name}' takes {channels} channels, but the "
                f"{self.observations.kind}s have {bands}. Choose a tile's bands with bands=."
            )
        self.takes_bands = channels != 3
        return transformers.AutoImageProcessor.from_pretrained(self.name, trust_remote_code=False)

    def __call__(self, batch: list[Any]) -> torch.Tensor:
        inputs = self._tokens(batch) if self.is_text else self._pixels(batch)
        inputs = inputs.to(self.device)
        forward = self.model
        if self.is_dual:
            forward = forward.get_text_features if self.is_text else forward.get_image_features
        with torch.inference_mode():
            return self._pool(forward(**inputs), inputs.get("attention_mask"))

    def _tokens(self, texts: list[str]) -> Any:
        limit = self.prepare.model_max_length
        limit = min(limit, getattr(self.config, "max_position_embeddings", 512))
        lengths = map(len, self.prepare(texts, verbose=False)["input_ids"])
        self.truncated += sum(length > limit for length in lengths)
        # SigLIP reads its last position, so dual encoders are always padded in full.
        padding = "max_length" if self.is_dual else "longest"
        return self.prepare(
            texts, padding=padding, truncation=True, max_length=limit, return_tensors="pt"
        )

    def _pixels(self, batch: list[Any]) -> Any:
        if self.takes_bands:
            return self.prepare(
                [np.asarray(tile, dtype=np.float32) for tile in batch],
                do_rescale=False,
                input_data_format="channels_first",
                return_tensors="pt",
            )
        return self.prepare([self.observations.example(x) for x in batch], return_tensors="pt")

    def _pool(self, output: Any, mask: torch.Tensor | None) -> torch.Tensor:
        pooled: torch.Tensor | None = getattr(output, "pooler_output", None)
        if self.pooling == "model":
            if pooled is None:
                raise InputError(f"'{self.name}' does no pooling of its own. Use pooling='mean'.")
            return pooled.flatten(1)
        tokens: torch.Tensor = output.last_hidden_state
        if tokens.ndim == 4:  # A convolutional model: each place on its last map is a token.
            tokens = tokens.flatten(2).mT
        if self.pooling == "first":
            return tokens[:, 0]
        weights = tokens.new_ones(tokens.shape[:2]) if mask is None else mask.to(tokens.dtype)
        if self.pooling == "tokens":
            return tokens[weights > 0]
        return (weights[:, None] @ tokens)[:, 0] / weights.sum(1, keepdim=True).clamp(min=1)
