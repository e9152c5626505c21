"""How numba's kernels are compiled, and the threads that run them."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np

from grovr.core.arrays import Bools, Ints

# Kernels allocate nothing, so they can do without numba's reference counts and compile sooner.
_OPTIONS = {"nogil": True, "_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}


@cache
def _checksum(folder: Path) -> int:
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(folder.glob("*.py")))))


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile on first call, and keep the machine code beside the source or in the user's cache."""
    # numba notices a change to the kernel's own file, but not to the steps in its neighbours.
    function.__qualname__ += f"_{_checksum(Path(function.__code__.co_filename).parent):08x}"
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # Neither place can be written to.
        return cast(F, numba.njit(**_OPTIONS)(function))


def step[F: Callable[..., Any]](function: F, *, inline: bool = True) -> F:
    """A part of a kernel, which Python never calls."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=inline, **_OPTIONS)(function)
    resolve = compiled.get_call_template
    # Otherwise a step is compiled again for each constant that it is called with.
    compiled.get_call_template = lambda given, named: resolve(
        tuple(map(numba.types.unliteral, given)), named
    )
    return cast(F, compiled)


def routine[F: Callable[..., Any]](function: F) -> F:
    """A step that is too long to copy into each of its callers."""
    return step(function, inline=False)


def thread_count(threads: int | None) -> int:
    """The threads asked for, or by default the cores that we may use."""
    return threads or int(numba.config.NUMBA_NUM_THREADS)


@dataclass(frozen=True)
class Workers:
    """Runs tasks in a pool, or without one in the calling thread. Long kernels watch `stop`."""

    pool: ThreadPoolExecutor | None = None
    count: int = 1
    stop: Bools = field(default_factory=lambda: np.zeros(1, dtype=np.bool_))

    def map[T, R](self, task: Callable[[T], R], items: Iterable[T]) -> list[R]:
        if self.pool is None:
            return list(map(task, items))
        futures = [self.pool.submit(task, item) for item in items]
        # An endless wait would miss a signal that the system gave to another thread.
        while wait(futures, timeout=0.1).not_done:
            pass
        return [future.result() for future in futures]

    def share(self, task: Callable[[Ints], None], items: Ints) -> None:
        """Deal the items into one hand for each thread."""
        self.map(task, (items[i :: self.count].copy() for i in range(min(self.count, len(items)))))

    def alone(self) -> "Workers":
        """For brief work, and work inside a task, which must not wait on the pool it occupies."""
        return Workers(stop=self.stop)

    def check(self) -> None:
        if self.stop[0]:
            raise KeyboardInterrupt


@contextmanager
def start_workers(threads: int | None, *, brief: bool) -> Iterator[Workers]:
    """All but brief work leaves the calling thread, which is then free to notice Ctrl-C."""
    if brief:
        yield Workers()
        return
    count = thread_count(threads)
    pool = ThreadPoolExecutor(count)
    workers = Workers(pool, count)
    try:
        yield workers
    finally:
        workers.stop[0] = True
        pool.shutdown(cancel_futures=True)
