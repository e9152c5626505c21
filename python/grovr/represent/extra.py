"""The optional libraries of the `represent` extra, and the device that torch works on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from grovr.core.errors import InputError, SetupError

if TYPE_CHECKING:
    import torch


@contextmanager
def needs_extra(task: str) -> Iterator[None]:
    """Around imports of the extra's libraries: a missing one says what to install."""
    try:
        yield
    except ImportError as error:
        lacking = f"'{error.name}'" if error.name else f"a library ({str(error).strip()})"
        raise SetupError(
            f"{task} needs {lacking}, which is not installed. Install the represent extra: "
            "pip install '.[represent]' in grovr's source folder."
        ) from None


def choose_device(device: str | None) -> "torch.device":
    """The named device, or else a GPU when there is one."""
    import torch

    if device is None:
        return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError):  # torch raises each, by device.
        raise InputError(
            f"Device {device!r} is not available. Use 'cpu', or leave it out to take a GPU "
            "when there is one."
        ) from None


def encoding_device(device: str | None) -> str | None:
    """The device if it is a CUDA one. Codes need double precision, and NumPy serves the rest."""
    place = choose_device(device)
    return str(place) if place.type == "cuda" else None
