"""A frozen transformers model, by hub name or folder, as a function from a batch to vectors."""

from typing import Any

import numpy as np
import torch
import transformers

from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.represent.extra import choose_device
from grovr.represent.observations import Observations
from grovr.represent.pooling import Tokens, layer_number, pool
from grovr.represent.sentences import Declared
from grovr.represent.tiles import Tiles

USUAL_LENGTH = 512


class Pretrained:
    """Runs no code from the model's folder. `truncated` counts the texts that were cut short."""

    def __init__(
        self,
        name: str,
        declared: Declared | None,
        observations: Observations,
        pooling: str | None,
        layer: int | None,
        device: str | None,
    ) -> None:
        self.name, self.declared, self.observations = name, declared, observations
        self.layer, self.device = layer, choose_device(device)
        self.is_text, self.truncated = observations.kind == "text", 0
        self.pooling = pooling or ("model" if declared and layer is None else "mean")
        if self.pooling == "model" and layer is not None:
            raise InputError(
                "A model's own pooling reads its last layer, so layer= does not apply."
            )
        self.head = declared.head(self.device) if declared and self.pooling == "model" else None
        self.where = {"subfolder": declared.folder if declared else "", "trust_remote_code": False}
        self.model = self._load_model()
        self.prepare = self._load_tokenizer() if self.is_text else self._load_processor()
        if self.pooling == "first" and self.is_text:
            self._refuse_blind_first_token()

    def _load_model(self) -> Any:
        config = transformers.AutoConfig.from_pretrained(self.name, **self.where)
        # This class loads T5's encoder alone, whether or not its decoder was saved.
        encodes = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
        kind: Any = transformers.AutoModelForTextEncoding if encodes else transformers.AutoModel
        model, loaded = kind.from_pretrained(
            self.name, dtype=torch.float32, output_loading_info=True, **self.where
        )
        # transformers fills absent weights with random numbers.
        pools = self.pooling == "model" and not self.head
        unused = ("decoder.",) if pools else ("decoder.", "pooler.")
        if absent := [key for key in loaded["missing_keys"] if not key.startswith(unused)]:
            raise InputError(
                f"The model '{self.name}' has no weights for {listing(sorted(absent), 3)}, so its "
                "embeddings would be partly random. Use a complete checkpoint"
                + (", or pooling='mean'." if pools else ".")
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

    def _load_tokenizer(self) -> Any:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            self.name, padding_side="right", **self.where
        )
        # Without its files, transformers makes a tokenizer that knows no words.
        if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
            raise InputError(f"The model '{self.name}' has no tokenizer. Save one beside it.")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        # RoBERTa's positions start after its padding token's.
        skipped = getattr(getattr(self.model, "embeddings", None), "padding_idx", None)
        positions = getattr(self.config, "max_position_embeddings", USUAL_LENGTH)
        stated = self.declared and self.declared.settings.get("max_seq_length")
        self.limit = min(
            stated or tokenizer.model_max_length,
            positions - (0 if skipped is None else skipped + 1),
        )
        return tokenizer

    def _load_processor(self) -> Any:
        channels, given = getattr(self.config, "num_channels", 3), self.observations
        bands = len(given.band_names) if isinstance(given, Tiles) else 3
        if channels not in (3, bands):
            raise InputError(
                f"The model '{self.name}' takes {channels} channels, but the "
                f"{given.kind}s have {bands}. Choose a tile's bands with bands=."
            )
        self.takes_bands = channels != 3
        return transformers.AutoImageProcessor.from_pretrained(self.name, trust_remote_code=False)

    def _refuse_blind_first_token(self) -> None:
        one, other = self(["a", "a b c"])
        self.truncated = 0
        if torch.allclose(one, other, rtol=0, atol=1e-6 * float(one.abs().max())):
            raise InputError(
                f"The first token of '{self.name}' does not see the rest of a text, so it cannot "
                "stand for it. Use pooling='last' or pooling='mean'."
            )

    @torch.inference_mode()
    def __call__(self, batch: list[Any]) -> torch.Tensor:
        inputs = (self._tokens(batch) if self.is_text else self._pixels(batch)).to(self.device)
        mask = inputs.get("attention_mask", inputs.get("pixel_attention_mask"))
        special = inputs.pop("special_tokens_mask", None)
        if self.is_text and "attention_mask" not in self.prepare.model_input_names:
            del inputs["attention_mask"]  # SigLIP was trained to attend to its padding.
        forward = self.model
        if self.is_dual:
            forward = forward.get_text_features if self.is_text else forward.get_image_features
        try:
            output = forward(**inputs, output_hidden_states=self.layer is not None)
        except (IndexError, TypeError, ValueError) as error:
            raise InputError(
                f"The model '{self.name}' cannot embed these {self.observations.kind}s: {error}"
            ) from error
        if self.pooling == "model" and not self.head:
            pooled: torch.Tensor | None = getattr(output, "pooler_output", None)
            if pooled is None:
                raise InputError(f"'{self.name}' does no pooling of its own. Use pooling='mean'.")
            return pooled.flatten(1)
        states = self._states(output)
        present = states.new_ones(states.shape[:2], dtype=torch.bool) if mask is None else mask > 0
        if special is None:
            special = self._not_patches(states, inputs["pixel_values"])
        tokens = Tokens(states, present, present & (special == 0))
        return self.head(tokens) if self.head else pool(tokens, self.pooling)

    def _tokens(self, texts: list[str]) -> Any:
        texts = list(map(self.declared.prepared, texts)) if self.declared else texts
        lengths = map(len, self.prepare(texts, verbose=False)["input_ids"])
        self.truncated += sum(length > self.limit for length in lengths)
        # SigLIP reads its last position, so its texts are always padded in full.
        in_full = self.is_dual or self.config.model_type.startswith("siglip")
        return self.prepare(
            texts,
            padding="max_length" if in_full else "longest",
            truncation=True,
            max_length=self.limit,
            return_attention_mask=True,
            return_special_tokens_mask=True,
            return_tensors="pt",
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

    def _states(self, output: Any) -> torch.Tensor:
        states: torch.Tensor = output.last_hidden_state
        if self.layer is not None:
            depth = len(output.hidden_states) - 1
            if (number := layer_number(self.layer, depth)) < depth:
                states = output.hidden_states[number]
        # In a convolutional model, each place on the map is a token.
        return states.flatten(2).mT if states.ndim == 4 else states

    def _not_patches(self, states: torch.Tensor, pixels: torch.Tensor) -> torch.Tensor:
        """Class and register tokens, which come before the patches."""
        size, opening = getattr(self.config, "patch_size", None), 0
        if size is not None and pixels.ndim == 4:
            patches = int(np.prod(np.floor_divide(pixels.shape[2:], size)))
            opening = max(states.shape[1] - patches, 0)
        if self.pooling == "last" or (self.pooling == "first" and not opening):
            raise InputError(
                f"The {self.pooling} token of '{self.name}' is only a corner of the picture. Use "
                "pooling='mean' or pooling='model'."
            )
        return torch.arange(states.shape[1], device=self.device) < opening
