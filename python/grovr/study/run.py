"""Running a study from its table to its folder."""

import warnings
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

from grovr.core.arrays import TableLike
from grovr.core.errors import GrovrError, GrovrWarning, SetupError
from grovr.core.files import Json, PathLike, plain
from grovr.core.options import keywords_of
from grovr.display.progress import progress as show_progress
from grovr.study.design import Design, prepare
from grovr.study.folder import RESULTS, STUDY, StudyFolder, claim_folder
from grovr.study.outcome import STEPS, Finished
from grovr.study.plan import data_summary, refuse_past_memory
from grovr.study.reproduce import input_files
from grovr.study.spec import StudySpec
from grovr.study.study import INPUTS, Study, load_study, publish, rows_file
from grovr.study.workers import InProcess, OnExecutor, workers_for


@dataclass(frozen=True, kw_only=True)
class Run(StudySpec):
    """Estimate a treatment's effect on each outcome, then learn and judge a rule for it.

    `data` is a pandas, Arrow or polars table with a row for each person. The study's options are
    explained by `grovr study --help`.

    Args:
        out: A folder to write the study to. Each outcome is saved as it finishes, so the same
            call resumes after a crash, and returns the saved study once it is finished.
        overwrite: Write to `out` though it holds another study, or files that are not grovr's.
        executor: Analyse outcomes side by side, on any `concurrent.futures` executor or a Dask
            client. The numbers are the same.
        progress: Show progress on stderr.
    """

    out: PathLike | None = None
    overwrite: bool = False
    executor: Executor | None = None
    progress: bool = True


@keywords_of(Run)
def run_study(data: TableLike, **options: Any) -> Study:
    running = {name: options.pop(name) for name in Run.__annotations__ if name in options}
    return run_design(prepare(data, StudySpec.from_dict(options)), **running)


def run_design(
    design: Design,
    *,
    out: PathLike | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: bool = True,
) -> Study:
    workers = workers_for(executor)
    if executor is None:
        refuse_past_memory(design)
    versions = workers.versions(design.spec.engine)
    fingerprint = design.fingerprint(versions)
    claim = nullcontext() if out is None else claim_folder(out, fingerprint, overwrite=overwrite)
    with claim as folder:
        if folder and not overwrite and (folder.path / RESULTS).exists():
            saved = load_study(folder.path)
            if not saved.failures:
                return saved
        finished, failures = _analyse_all(design, workers, versions, folder, progress)
        study = _assemble(design, versions, fingerprint, finished, failures)
        if folder:
            publish(study, folder)
    for name, message in failures.items():
        warnings.warn(f"Outcome {name!r} failed: {message}", GrovrWarning, stacklevel=3)
    return study


def _analyse_all(
    design: Design,
    workers: InProcess | OnExecutor,
    versions: Json,
    folder: StudyFolder | None,
    progress: bool,
) -> tuple[dict[str, Finished], dict[str, str]]:
    names = design.spec.outcomes
    finished = {name: saved for name in names if folder and (saved := folder.saved_outcome(name))}
    remaining = [name for name in names if name not in finished]
    title = f"Resuming after {len(finished)} of {len(names)} outcomes" if finished else "Study"
    errors: dict[str, Exception] = {}
    with show_progress(title, STEPS * len(remaining), show=progress) as advance:
        for name, answer in workers.run(design, remaining, versions, advance) if remaining else ():
            if isinstance(answer, SetupError):
                raise answer
            if isinstance(answer, Exception):
                errors[name] = answer
                continue
            finished[name] = answer
            if folder:
                folder.save_outcome(name, *answer)
    if not finished:
        error = errors[names[0]]
        raise error if isinstance(error, GrovrError) else GrovrError(_explain(error)) from error
    return finished, {name: _explain(errors[name]) for name in names if name in errors}


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, GrovrError) else f"{type(error).__name__}: {error}"


def _assemble(
    design: Design,
    versions: Json,
    fingerprint: str,
    finished: dict[str, Finished],
    failures: dict[str, str],
) -> Study:
    spec = design.spec
    results = {
        "format": STUDY.number,
        "fingerprint": fingerprint,
        "versions": versions,
        "spec": spec.to_dict(),
        "data": data_summary(design),
        "family_size": len(spec.outcomes),
        "adjusted_level": spec.adjusted_level,
        "warnings": design.warnings,
        "failures": failures,
        "outcomes": {name: finished[name][0] for name in spec.outcomes if name in finished},
    }
    files = {rows_file(spec.outcomes.index(name)): rows for name, (_, rows) in finished.items()}
    return Study(plain(results), {INPUTS: design.inputs_parquet(), **files, **input_files(design)})
