"""An R object that stays in R."""

import ctypes
import sys
from typing import Any

from grovr_bridge import session
from grovr_bridge.errors import RError


class Handle:
    """Keeps an R object alive with its class intact, to be passed to later calls. It pickles."""

    def __init__(self, sexp: Any) -> None:
        self._sexp = sexp

    @property
    def freed(self) -> bool:
        return self._sexp is None

    @property
    def sexp(self) -> Any:
        if self.freed:
            raise RError("This object's memory in R has been freed. Fit or load it again.")
        return self._sexp

    @property
    def r(self) -> Any:
        """The object as rpy2.robjects wraps it."""
        with session.entered():
            from rpy2 import robjects

            return robjects.default_converter.rpy2py(self.sexp)

    def free(self) -> None:
        """Give the memory back now: R's collector cannot tell when Python is short of it."""
        if not self.freed:
            with session.entered() as guard:
                self._sexp = None
                guard.find("gc")()
            # glibc would keep the freed pages for this process.
            if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
                libc.malloc_trim(0)
