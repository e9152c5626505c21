"""Running a study from its table to its folder."""

import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

from grovr.core.arrays import TableLike
from grovr.core.errors import GrovrError, GrovrWarning, InputError, SetupError
from grovr.core.files import Json, PathLike, plain
from grovr.core.options import keywords_of
from grovr.data.notes import title_of, unit_of
from grovr.display.progress import progress as show_progress
from grovr.effects.balance import describe
from grovr.study.across import analyse_overall, other_outcomes
from grovr.study.checks import cautions, prepare
from grovr.study.design import Design
from grovr.study.effort import cores, refuse_past_memory
from grovr.study.folder import STUDY, StudyFolder, claim_folder
from grovr.study.modifiers import searches_of
from grovr.study.outcome import STEPS, Finished, alone
from grovr.study.plan import data_summary
from grovr.study.r_inputs import input_files, outcome_files
from grovr.study.rows import RowData
from grovr.study.spec import OVERALL, StudySpec
from grovr.study.study import INPUTS, Study, forest_file, load_study, publish, rows_file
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
            client. Dask shares out trees where outcomes are few. The numbers are the same.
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
    finish: Callable[[Study], Study] = lambda study: study,
) -> Study:
    """`finish` may add to the study before it is written."""
    workers = workers_for(executor)
    if executor is None:
        refuse_past_memory(design)
    versions = workers.versions(design.spec.engine)
    fingerprint = design.fingerprint(versions)
    claim: AbstractContextManager[StudyFolder | None] = nullcontext()
    if out is not None:
        claim = claim_folder(out, fingerprint, overwrite=overwrite, inputs=design.sources)
    with claim as folder:
        if folder and not overwrite and folder.is_finished():
            saved = load_study(folder.path)
            if not saved.failures:
                if folder.lacks_files():
                    publish(saved, folder)
                return saved
        with alone() as told:  # This fits the propensities, which every outcome then shares.
            people = describe(
                design.cohort, design.fitting(cores(), executor=workers.for_trees(design))
            )
        finished, errors = _analyse_all(design, workers, versions, folder, progress)
        failures = {name: _shareable(failure) for name, failure in errors.items()}
        if design.spec.overall:
            try:
                finished[OVERALL] = analyse_overall(design, finished, cores())
            except InputError as error:
                told.append(str(error))
        about = {"fingerprint": fingerprint, "versions": versions, "failures": failures}
        about["warnings"] = [*cautions(design), *told]
        study = finish(_assemble(design, about | people, finished))
        if folder:
            publish(study, folder)
    for name, failure in errors.items():
        warnings.warn(f"Outcome {name!r} failed: {_explain(failure)}", GrovrWarning, stacklevel=3)
    return study


def _analyse_all(
    design: Design,
    workers: InProcess | OnExecutor,
    versions: Json,
    folder: StudyFolder | None,
    progress: bool,
) -> tuple[dict[str, Finished], dict[str, Exception]]:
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
    return finished, {name: errors[name] for name in names if name in errors}


def _shareable(error: Exception) -> str:
    """Another library's message may quote a row or a path, so only the warning gives it."""
    return str(error) if isinstance(error, GrovrError) else f"{type(error).__name__} was raised."


def _explain(error: Exception) -> str:
    return str(error) if isinstance(error, GrovrError) else f"{type(error).__name__}: {error}"


def _assemble(design: Design, about: Json, finished: dict[str, Finished]) -> Study:
    spec, searches = design.spec, searches_of({n: figures for n, (figures, _) in finished.items()})
    design = design.with_offered({m["source"] for *_, s in searches for m in s["modifiers"]})
    columns = design.inputs.items
    with alone():
        for name, effects in other_outcomes(design, finished).items():
            finished[name][0]["policy"]["other_outcomes"] = effects
    results = {
        "format": STUDY.number,
        **about,
        "spec": spec.to_dict(),
        "reading": design.reading,
        "labels": {name: title for name, column in columns() if (title := title_of(column))},
        "units": {n: unit for n, column in columns() if (unit := unit_of(column))}
        | dict(spec.units),
        "data": data_summary(design),
        "family_size": len(spec.outcomes),
        "adjusted_level": design.adjusted_level,
        "rule_level": design.rule_level,
        "outcomes": {name: finished[name][0] for name in spec.outcomes if name in finished},
        "overall": finished[OVERALL][0] if spec.overall and OVERALL in finished else None,
    }
    files = {INPUTS: design.inputs_parquet(), **input_files(design)}
    for position, name in enumerate(spec.ruled):
        if name in finished:
            rows = RowData.unpack(finished[name][1])
            files[rows_file(position)] = rows.table(design.arms.names).to_parquet()
            files |= {forest_file(position, arm): saved for arm, saved in rows.forests.items()}
            files |= outcome_files(design, position + 1, finished[name][0], rows)
    return Study(plain(results), files)
