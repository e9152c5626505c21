"""Errors and warnings. Each message says what is wrong, where, and what to do."""

from grovr_bridge.errors import GrovrError, GrovrWarning, RError, RWarning, SetupError

__all__ = [
    "GrovrError",
    "GrovrWarning",
    "InputError",
    "InputTypeError",
    "LimitError",
    "RError",
    "RWarning",
    "SetupError",
]


class InputError(GrovrError, ValueError):
    """The data or an option cannot be used as given."""


class InputTypeError(GrovrError, TypeError):
    """An argument is the wrong kind of object."""


class LimitError(InputError):
    """The problem is past a stated limit on size, time or memory."""
