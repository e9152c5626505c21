"""A model or function that the user names on the command line."""

import runpy
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grovr.core.errors import InputError
from grovr.core.files import Json

if TYPE_CHECKING:
    from grovr.represent.embedding import Model


def open_model(given: Json) -> "Model | None":
    if given["model"] and given["function"]:
        raise InputError("Give either --model or --function.")
    model: Model | None = open_function(given["function"]) if given["function"] else given["model"]
    return model


def open_function(reference: str) -> Callable[..., Any]:
    file, _, name = reference.rpartition(":")
    if not file.endswith(".py"):
        raise InputError(f"Give a function as FILE.py:NAME; got '{reference}'.")
    if not Path(file).is_file():
        raise InputError(f"There is no file '{file}'.")
    function: Callable[..., Any] | None = runpy.run_path(file).get(name)
    if not callable(function):
        raise InputError(f"'{file}' defines no function '{name}'.")
    return function
