"""Where outcomes are analysed: in this process, on any executor, or on Dask."""

import signal
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Executor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from grovr.core.errors import GrovrError, InputTypeError, SetupError
from grovr.core.files import Json
from grovr.display.progress import Bar
from grovr.study.design import Design
from grovr.study.effort import cores
from grovr.study.outcome import STEPS, Finished, analyse
from grovr.study.versions import require_same_versions, study_versions

type Answer = tuple[str, Finished | Exception]


@dataclass(frozen=True)
class InProcess:
    """One outcome after another, each on every core, or with its trees on an `executor`."""

    executor: Executor | None = None

    def for_trees(self, design: Design) -> Executor | None:
        return self.executor

    def versions(self, engine: str) -> Json:
        return study_versions(engine)

    def run(
        self, design: Design, outcomes: Sequence[str], versions: Json, advance: Bar
    ) -> Iterator[Answer]:
        for name in outcomes:
            try:
                answer: Finished | Exception = analyse(
                    design, name, cores(), advance, self.executor
                )
            except Exception as error:
                answer = error.with_traceback(None)  # Its frames would keep the forest alive.
            yield name, answer


@dataclass(frozen=True)
class OnExecutor:
    """An outcome to a task. R starts in the workers only, so they may be forked."""

    executor: Executor

    def versions(self, engine: str) -> Json:
        return self.executor.submit(study_versions, engine).result()

    def for_trees(self, design: Design) -> Executor | None:
        """What grows the trees of a forest that this process fits."""
        return None

    def _shared(self, design: Design) -> Any:
        return design

    def _neighbours(self) -> int:
        """How many workers share one machine's cores."""
        return int(getattr(self.executor, "_max_workers", 1))

    def run(
        self, design: Design, outcomes: Sequence[str], versions: Json, advance: Bar
    ) -> Iterator[Answer]:
        shared, neighbours = self._shared(design), min(self._neighbours(), len(outcomes))
        tasks = {
            self.executor.submit(_analyse_checked, shared, name, versions, neighbours): name
            for name in outcomes
        }
        try:
            for task in as_completed(tasks):
                name = tasks.pop(task)
                try:
                    answer: Finished | Exception = task.result()
                except (Exception, CancelledError) as error:
                    answer = error
                for _ in range(STEPS):
                    advance(name)
                yield name, answer
        finally:
            for task in tasks:
                task.cancel()


@dataclass(frozen=True)
class OnDask(OnExecutor):
    client: Any

    def versions(self, engine: str) -> Json:
        first = super().versions(engine)
        for found in self.client.run(study_versions, engine).values():
            require_same_versions(first, found)
        return first

    def for_trees(self, design: Design) -> Executor | None:
        return None if design.spec.engine == "r" else self.executor

    def run(
        self, design: Design, outcomes: Sequence[str], versions: Json, advance: Bar
    ) -> Iterator[Answer]:
        sharing = self.for_trees(design)
        if sharing is None or len(self._hosts()) < 2 * len(outcomes):
            return super().run(design, outcomes, versions, advance)
        # An outcome to a worker would leave half of them idle.
        require_same_versions(versions, study_versions(design.spec.engine))
        return InProcess(sharing).run(design, outcomes, versions, advance)

    def _shared(self, design: Design) -> Any:
        # A task's result reaches each worker once and, unlike scattered data, outlives them all.
        return self.client.submit(_unwrap, _Parcel(design), pure=False)

    def _hosts(self) -> list[str]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        return [worker["host"] for worker in workers]

    def _neighbours(self) -> int:
        return max(Counter(self._hosts()).values(), default=1)


class _Parcel:
    """Keeps Dask from searching the design for tasks and rebuilding it."""

    def __init__(self, design: Design) -> None:
        self.design = design


def _unwrap(parcel: _Parcel) -> Design:
    return parcel.design


def _analyse_checked(design: Design, outcome: str, versions: Json, neighbours: int) -> Finished:
    require_same_versions(versions, study_versions(design.spec.engine))
    return analyse(design, outcome, max(cores() // neighbours, 1))


def workers_for(executor: Any) -> InProcess | OnExecutor:
    if executor is None:
        return InProcess()
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise InputTypeError(
            "executor must be a concurrent.futures executor or a Dask client; got "
            f"{type(executor).__name__}."
        )
    client = getattr(executor, "_client", None)
    return OnExecutor(executor) if client is None else OnDask(executor, client)


@contextmanager
def dask_client(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    """A client of the scheduler at an address, or of new local workers, or else None."""
    if workers is None and scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise SetupError(
            "Workers and schedulers need Dask. Install grovr[dask], or distributed from "
            "conda-forge."
        ) from None
    # Dask would restart a worker for a forest's memory, which it cannot spill.
    local: Json = {"n_workers": workers, "threads_per_worker": 1, "memory_limit": 0}
    local |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    local |= {"scheduler_kwargs": {"dashboard": False}}
    try:
        client = Client(scheduler) if scheduler else Client(**local)
    except (OSError, ValueError) as error:
        raise GrovrError(
            f"Dask could not be reached at {scheduler or 'localhost'}: {error}"
        ) from None
    with client:
        if not scheduler:
            client.run(_ignore_interrupts)
        yield client


def _ignore_interrupts() -> None:
    """Ctrl-C is for the client alone, which then closes the workers."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
