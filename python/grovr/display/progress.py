"""Progress on stderr: a live bar in a terminal or notebook, plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Quick work shows nothing.
QUIET_SECONDS = 2.0
_showing = threading.Lock()

type Advance = Callable[[str], None]


@contextmanager
def progress(title: str, total: int | None = None, *, show: bool = True) -> Iterator[Advance]:
    """Yield a function to call after each of `total` steps, with a word on what was done.

    Only the outermost display shows, so that a study's forests do not each draw a bar.
    """
    if not show or not _showing.acquire(blocking=False):
        yield lambda _: None
        return
    try:
        from rich.console import Console

        console = Console(stderr=True, force_jupyter=False, markup=False, highlight=False)
        display = _live_bar if console.is_terminal else _log_lines
        with display(title, total) as advance:
            yield advance
    finally:
        _showing.release()


@contextmanager
def _log_lines(title: str, total: int | None) -> Iterator[Advance]:
    done, last_shown = 0, time.monotonic()

    def advance(step: str) -> None:
        nonlocal done, last_shown
        done += 1
        if time.monotonic() - last_shown >= QUIET_SECONDS:
            last_shown = time.monotonic()
            count = f" [{done}/{total}]" if total else ":"
            print(f"{title}{count} {step}".rstrip(), file=sys.stderr, flush=True)

    yield advance


@contextmanager
def _live_bar(title: str, total: int | None) -> Iterator[Advance]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[step]}", markup=False),
        console=Console(stderr=True, force_jupyter=False),
        transient=True,
        redirect_stdout=False,
    )
    with bar:
        task = bar.add_task(title, total=total, step="")
        yield lambda step: bar.update(task, advance=1, step=step)
