"""The one embedded R of this process: started on first use, entered by one thread at a time."""

import atexit
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from grovr_bridge.errors import SetupError
from grovr_bridge.installation import find_r, r_file

_starting = threading.Lock()
_guard: Any = None
_forked = False


@contextmanager
def entered() -> Iterator[Any]:
    """Hold R for a whole operation, and yield the environment of guard.R."""
    global _guard
    if _forked:
        raise SetupError(
            "R cannot run in a process forked from one where it had started. Start workers with "
            "multiprocessing.get_context('spawn')."
        )
    with _starting:
        if _guard is None:
            _guard = _start()
    from rpy2.rinterface_lib import openrlib

    # rpy2's own lock, so that a user's use of rpy2 can take turns with ours.
    with openrlib.rlock:
        yield _guard


def _is_running() -> bool:
    embedded = sys.modules.get("rpy2.rinterface_lib.embedded")
    return embedded is not None and bool(embedded.isinitialized())


def _start() -> Any:
    shared = _is_running()
    if not shared:
        _start_isolated()
    from rpy2 import rinterface
    from rpy2.rinterface_lib import openrlib

    _release_in_turn()
    with openrlib.rlock:
        base = rinterface.baseenv
        guard = base["new.env"](parent=base)
        base["sys.source"](r_path(r_file("guard.R")), guard)
        libraries = base["list"](*map(r_path, find_r().libraries()))
        guard["start"](r_path(r_file("")), libraries, shared)
    return guard


def r_path(path: os.PathLike[str]) -> Any:
    """A path as R's text. It goes as bytes, since R cannot translate all names into all locales."""
    from rpy2 import rinterface

    return rinterface.baseenv["rawToChar"](rinterface.ByteSexpVector(os.fsencode(path)))


def _release_in_turn() -> None:
    """Make rpy2 put off releasing an object while another thread is inside R.

    It releases one in whichever thread drops it, with no lock, which can corrupt R's heap.
    """
    from rpy2.rinterface_lib import _rinterface_capi, openrlib

    release_now, lock, exiting = _rinterface_capi._release, openrlib.rlock, sys.is_finalizing
    waiting: list[Any] = []

    def release(pointer: Any) -> None:
        waiting.append(pointer)
        if not exiting() and lock.acquire(blocking=False):
            try:
                while waiting:
                    release_now(waiting.pop())
            finally:
                lock.release()

    _rinterface_capi._release = release


def _start_isolated() -> None:
    variables = {
        **find_r().isolated_variables(),
        # rpy2 first runs Rscript twice, which is quick with one package. guard.R attaches the rest.
        "R_DEFAULT_PACKAGES": "utils",
        # The compiled mode is tied to the R and the BLAS that rpy2 was built with.
        "RPY2_CFFI_MODE": os.environ.get("RPY2_CFFI_MODE", "ABI"),
    }
    # rpy2 replaces the program's SIGINT handler, and off the main thread warns that it cannot.
    with _environment(variables), _sigint_handler(None), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "R is not initialized by the main thread")
        try:
            from rpy2 import rinterface
        except (ImportError, OSError) as error:
            raise SetupError(
                f"Python cannot load the R in '{find_r().home}': {error}. It needs rpy2 and an R "
                "built with --enable-R-shlib, as conda-forge's and the Linux distributions' are."
            ) from error
        rinterface.embedded.set_initoptions(("grovr", "--quiet", "--no-save", "--no-restore"))
        rinterface.initr(interactive=False)


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set variables while R starts, so that the programs a user runs later see none of them."""
    before = dict(os.environ)
    os.environ.update(variables)
    try:
        yield
    finally:
        # R goes on reading its own folders from the environment.
        for name in os.environ.keys() - before.keys():
            if name not in ("R_HOME", "R_SHARE_DIR", "R_INCLUDE_DIR", "R_DOC_DIR"):
                del os.environ[name]
        before.pop("R_HOME", None)
        os.environ.update(before)


@contextmanager
def _sigint_handler(handler: Callable[..., None] | None) -> Iterator[None]:
    """Install `handler`, if any, and put the present one back afterwards."""
    previous = signal.getsignal(signal.SIGINT)
    if previous is None or threading.current_thread() is not threading.main_thread():
        yield
        return
    if handler and callable(previous):
        signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextmanager
def interruptible() -> Iterator[None]:
    """Let Ctrl-C stop R, then hand the signal to the program's own handler."""
    from rpy2.rinterface_lib import openrlib

    pressed = False

    def tell_r(*_: object) -> None:
        nonlocal pressed
        pressed = True
        openrlib.rlib.R_interrupts_pending = 1

    try:
        with _sigint_handler(tell_r):
            yield
    finally:
        if pressed:
            openrlib.rlib.R_interrupts_pending = 0
            signal.raise_signal(signal.SIGINT)


@contextmanager
def console(write: Callable[[str], None] | None) -> Iterator[None]:
    """Send what R prints to `write`, or nowhere."""
    from rpy2.rinterface_lib import callbacks

    before = callbacks.consolewrite_print, callbacks.consolewrite_warnerror
    callbacks.consolewrite_print = callbacks.consolewrite_warnerror = write or (lambda _: None)
    try:
        yield
    finally:
        callbacks.consolewrite_print, callbacks.consolewrite_warnerror = before


def _after_fork() -> None:
    global _forked
    if _is_running():
        _forked = True
        # Ending R here would delete the temporary folder that the parent still uses.
        atexit.unregister(sys.modules["rpy2.rinterface"].endr)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
