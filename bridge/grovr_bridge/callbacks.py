"""Letting R code ask Python for something, in the middle of a call."""

import atexit
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from grovr_bridge import session
from grovr_bridge.errors import RError
from grovr_bridge.handle import Handle

_answerers: list[Callable[..., Any]] = []


@cache
def _asker() -> Any:
    """One R function for the whole session: rpy2 would keep each new one, and all that it holds."""
    from rpy2 import rinterface

    atexit.register(_asker.cache_clear)  # Later, rpy2 could no longer release it, and would say so.
    return rinterface.rternalize(lambda *given: _answerers[-1](*given))


@contextmanager
def answering(function: Callable[..., object]) -> Iterator[Handle]:
    """Hold R, and yield an R function that calls `function`, converting as `call` does.

    If `function` raises, R gets FALSE and should stop; the exception is raised here. While it runs,
    Ctrl-C goes to the program's own handler.
    """
    failures: list[BaseException] = []
    own_handler = signal.getsignal(signal.SIGINT)

    def answer(*given: Any) -> Any:
        from grovr_bridge.convert import from_r, to_r

        try:
            with session._sigint_handler(own_handler if callable(own_handler) else None):
                return to_r(function(*map(from_r, given)))
        except BaseException as error:
            failures.append(error)
            return to_r(False)

    with session.entered():
        _answerers.append(answer)
        try:
            yield Handle(_asker())
        except RError:
            if not failures:
                raise
        finally:
            _answerers.pop()
    if failures:
        raise failures[0]
