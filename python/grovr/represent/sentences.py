"""Text models that declare their own steps, as sentence-transformers saves them."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional
from transformers.utils import cached_file

from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.represent.pooling import Tokens, pool

# In the order in which their vectors are joined: each one's old switch, its new name, and ours.
MODES = (
    ("cls_token", "cls", "first"),
    ("max_tokens", "max", "max"),
    ("mean_tokens", "mean", "mean"),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens", "mean_sqrt_len"),
    ("weightedmean_tokens", "weightedmean", "weightedmean"),
    ("lasttoken", "lasttoken", "last"),
)
ACTIVATIONS = ("Identity", "Tanh", "ReLU", "GELU", "Sigmoid", "SiLU")


def model_file(name: str, *parts: str) -> Path | None:
    """A file of a folder, or of a model on the hub."""
    found = cached_file(
        name,
        "/".join(filter(None, parts)),
        _raise_exceptions_for_missing_entries=False,
        _raise_exceptions_for_connection_errors=False,
    )
    return None if found is None else Path(found)


def _read(name: str, *parts: str) -> Any:
    file = model_file(name, *parts)
    return json.loads(file.read_text(encoding="utf-8")) if file else {}


@dataclass(frozen=True)
class Declared:
    """What modules.json says: where the first module is, how texts reach it, and what follows."""

    name: str
    modules: list[Json]
    settings: Json
    prompt: str

    @classmethod
    def of(cls, name: str) -> "Declared | None":
        if not (modules := _read(name, "modules.json")):
            return None
        about = _read(name, "config_sentence_transformers.json")
        prompt = (about.get("prompts") or {}).get(about.get("default_prompt_name"), "")
        settings = _read(name, modules[0]["path"], "sentence_bert_config.json")
        return cls(name, modules, settings, prompt)

    @property
    def folder(self) -> str:
        return str(self.modules[0]["path"]).strip(".")

    @property
    def is_static(self) -> bool:
        return _kind(self.modules[0]) == "StaticEmbedding"

    def prepared(self, text: str) -> str:
        text = (self.prompt + text).strip()
        return text.lower() if self.settings.get("do_lower_case") else text

    def head(self, device: torch.device) -> Callable[[Any], Tensor]:
        """The modules after the first, as one function."""
        steps = [self._step(module, device) for module in self.modules[1:]]

        def run(value: Any) -> Any:
            for step in steps:
                value = step(value)
            return value

        return run

    def _step(self, module: Json, device: torch.device) -> Callable[[Any], Tensor]:
        kind, config = _kind(module), _read(self.name, module["path"], "config.json")
        if kind == "Normalize":
            return partial(functional.normalize, dim=1)
        if kind == "Pooling" and (config.get("include_prompt", True) or not self.prompt):
            return partial(_pooled, modes=_modes(config))
        activation = config.get("activation_function", "Tanh").rpartition(".")[2]
        if kind == "Dense" and activation in ACTIVATIONS and not config.get("use_residual"):
            stored = {k: v.to(device, torch.float32) for k, v in self._weights(module).items()}
            weights, after = (stored["linear.weight"], stored.get("linear.bias")), activation
            return lambda x: getattr(torch.nn, after)()(functional.linear(x, *weights))
        raise InputError(
            f"The model '{self.name}' declares a {kind} step that grovr cannot run. Wrap the model "
            "in a function, or take its bare transformer with pooling='mean'."
        )

    def _weights(self, module: Json) -> dict[str, Tensor]:
        if file := model_file(self.name, module["path"], "model.safetensors"):
            return load_file(file)
        file = model_file(self.name, module["path"], "pytorch_model.bin")
        return dict(torch.load(str(file), map_location="cpu", weights_only=True))


def _kind(module: Json) -> str:
    return str(module["type"]).rpartition(".")[2]


def _modes(config: Json) -> list[str]:
    if named := config.get("pooling_mode"):
        ours = {new: own for _, new, own in MODES}
        return [ours[name] for name in ([named] if isinstance(named, str) else named)]
    return [own for old, _, own in MODES if config.get(f"pooling_mode_{old}")] or ["mean"]


def _pooled(tokens: Tokens, modes: list[str]) -> Tensor:
    return torch.cat([pool(tokens, mode) for mode in modes], dim=1)


class Static:
    """The mean of a table's rows for a text's tokens, as in WordLlama and Model2Vec."""

    def __init__(self, weights: Path, tokenizer: Path, declared: Declared | None) -> None:
        (table,) = load_file(weights).values()
        self.table, self.declared = table.float(), declared
        self.head = declared.head(self.table.device) if declared else lambda means: means
        self.tokenizer = Tokenizer.from_file(str(tokenizer))
        self.tokenizer.no_padding()

    def __call__(self, texts: list[str]) -> Tensor:
        texts = [self.declared.prompt + text for text in texts] if self.declared else texts
        tokens = [text.ids for text in self.tokenizer.encode_batch(texts, add_special_tokens=False)]
        starts = torch.tensor([0, *map(len, tokens[:-1])]).cumsum(0)
        joined = torch.tensor([token for ids in tokens for token in ids], dtype=torch.int64)
        return self.head(functional.embedding_bag(joined, self.table, starts))
