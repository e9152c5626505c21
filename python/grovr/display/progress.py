"""Progress: one live bar in a terminal or a notebook, and plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape

# Quick work shows nothing in a log or a notebook.
QUIET_SECONDS = 2.0
SAME_STEP_SECONDS = 30.0
REDRAW_SECONDS = 0.5
_showing = threading.Lock()

type Advance = Callable[[str], None]


@dataclass
class Bar:
    """Call it, from any thread, with a word on what was done and the number of steps."""

    title: str
    total: int | None
    done: int = 0
    step: str = ""
    on_change: Callable[[], object] = lambda: None
    _counting: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self, step: str = "", by: int = 1) -> None:
        with self._counting:
            self.done, self.step = self.done + by, step
            self.on_change()

    def __str__(self) -> str:
        count = f" [{self.done:,}/{self.total:,}]" if self.total else ":"
        return f"{self.title}{count} {self.step}".rstrip()


@contextmanager
def progress(title: str, total: int | None = None, *, show: bool = True) -> Iterator[Bar]:
    """Yield a bar of `total` steps.

    Only the outermost one shows, so that a study's forests do not each draw their own.
    """
    bar = Bar(title, total)
    if not show or not _showing.acquire(blocking=False):
        yield bar
        return
    try:
        from rich.console import Console

        console = Console(stderr=True)
        live = _in_terminal if console.is_terminal else _in_log
        with (_in_notebook if console.is_jupyter else live)(bar):
            yield bar
    finally:
        _showing.release()


@contextmanager
def _in_log(bar: Bar) -> Iterator[None]:
    last_shown, last_done = time.monotonic(), 0

    def write() -> None:
        nonlocal last_shown, last_done
        wait = SAME_STEP_SECONDS if bar.done == last_done else QUIET_SECONDS
        if time.monotonic() - last_shown >= wait:
            last_shown, last_done = time.monotonic(), bar.done
            print(bar, file=sys.stderr, flush=True)

    bar.on_change = write
    yield


@contextmanager
def _in_terminal(bar: Bar) -> Iterator[None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[step]}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as live:
        task = live.add_task(bar.title, total=bar.total, step="")
        bar.on_change = lambda: live.update(task, completed=bar.done, step=bar.step)
        yield


@contextmanager
def _in_notebook(bar: Bar) -> Iterator[None]:
    """One output, redrawn in place and emptied at the end. It needs no widget extension."""
    from IPython.display import DisplayHandle

    output, finished, started = DisplayHandle(), threading.Event(), time.monotonic()  # type: ignore[no-untyped-call]

    def picture() -> dict[str, str]:
        filled = f' value="{bar.done}" max="{bar.total}"' if bar.total else ""
        words = f"{bar} ({time.monotonic() - started:.0f} s)"
        return {"text/html": f"<progress{filled}></progress> {escape(words)}", "text/plain": words}

    def redraw() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        output.display(picture(), raw=True)  # type: ignore[no-untyped-call]
        while not finished.wait(REDRAW_SECONDS):
            output.update(picture(), raw=True)  # type: ignore[no-untyped-call]
        output.update({"text/html": "", "text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]

    drawing = threading.Thread(target=redraw, daemon=True)
    drawing.start()
    try:
        yield
    finally:
        finished.set()
        drawing.join()
