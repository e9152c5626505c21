"""Which kind of frozen model a name or folder holds. No code of the model's own is run."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers

from grovr.core.errors import InputError
from grovr.represent.observations import Observations
from grovr.represent.pretrained import Pretrained
from grovr.represent.prithvi import Prithvi
from grovr.represent.sentences import Declared, Static, model_file


def load_model(
    name: str,
    observations: Observations,
    pooling: str | None,
    layer: int | None,
    device: str | None,
) -> Callable[[list[Any]], Any]:
    path = Path(name)
    with _loading(name):
        if weights := _prithvi_weights(path):
            return Prithvi(weights, observations, pooling, layer, device)
        declared = Declared.of(name) if observations.kind == "text" else None
        if not (files := _static_files(path, declared)):
            return Pretrained(name, declared, observations, pooling, layer, device)
        if observations.kind != "text" or layer is not None or pooling not in (None, "mean"):
            raise InputError(
                f"'{name}' averages a text's tokens. It has no layers or other pooling."
            )
        return Static(files[0], files[1], declared)


def _prithvi_weights(path: Path) -> Path | None:
    files = sorted(path.glob("*.pt")) if path.is_dir() else [path] * path.is_file()
    # The folder of version 1 also holds the same weights under an older name, which sorts first.
    return next((file for file in files[::-1] if file.name.lower().startswith("prithvi")), None)


def _static_files(path: Path, declared: Declared | None) -> list[Path]:
    """A table of token vectors and its tokenizer: declared, or alone in a folder with no config."""
    if declared and declared.is_static:
        names = ("model.safetensors", "tokenizer.json")
        return [f for n in names if (f := model_file(declared.name, declared.folder, n))]
    if declared or not path.is_dir() or (path / "config.json").exists():
        return []
    found = [list(path.rglob(pattern)) for pattern in ("*.safetensors", "*tokenizer*.json")]
    return [*found[0], *found[1]] if all(len(files) == 1 for files in found) else []


@contextmanager
def _loading(name: str) -> Iterator[None]:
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
            f"Cannot load the model '{name}': {error}\nGive a hub name that can be reached, a "
            "folder written by save_pretrained, or a folder of Prithvi-EO's weights. Wrap any "
            "other model in a function, and pass that."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
