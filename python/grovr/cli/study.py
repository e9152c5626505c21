"""`grovr study` and `grovr demo`."""

import functools
from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.declared import declared_options
from grovr.cli.options import (
    READING_OPTIONS,
    Command,
    Read,
    reads_tables,
)
from grovr.study.spec import StudySpec, read_config

if TYPE_CHECKING:
    import pandas as pd

    from grovr.study.study import Study

ENGINE = click.Choice(["auto", "r", "native"])


def study_options(command: Command) -> Command:
    """Add --config and the specification's options, and pass the command `options`, a dict."""

    @functools.wraps(command)
    def run(*args: Any, config: str | None, **params: Any) -> Any:
        names = [option.name for option in fields(StudySpec) if option.name not in READING_OPTIONS]
        typed = {name: value for name in names if (value := params.pop(name, None)) is not None}
        return command(*args, options=(read_config(config) if config else {}) | typed, **params)

    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False),
        help="A TOML file of these options, which those typed here override.",
    )(run)
    return declared_options(StudySpec, skip=READING_OPTIONS)(run)


def load_inputs(data: str, options: dict[str, Any], read: Read) -> tuple["pd.DataFrame", StudySpec]:
    """The specification, and the columns of the file that it names."""
    from grovr.io.reading import Reading

    spec = StudySpec.from_dict({key: value for key, value in options.items() if key != "reading"})
    if not isinstance(table := options.get("reading", {}), dict):
        raise click.UsageError("In the TOML file, reading must be a table: [reading].")
    reading = Reading.from_dict({"categorical": spec.categorical, **table})
    columns = [*spec.columns, *spec.categorical]
    return read(
        data, columns=columns, text_columns=[spec.cluster, spec.strata], **asdict(reading)
    ), spec


def show(finished: "Study", out: str, as_json: bool) -> None:
    """Print a study, and exit 1 if any of its outcomes failed."""
    from grovr.core.files import to_json
    from grovr.report.findings import cautions

    for caution in cautions(finished.results):
        click.echo(f"Warning: {caution}", err=True)
    click.echo(to_json(finished.results) if as_json else repr(finished))
    click.echo(f"\nThe study is in {out}. Open report.html there.", err=True)
    if finished.failures:
        click.get_current_context().exit(1)


OVERWRITE = click.option("--overwrite", is_flag=True, help="Replace a finished study in --out.")
JSON = click.option("--json", "as_json", is_flag=True, help="Print only results.json.")


@click.command()
@click.argument("data")
@study_options
@click.option("--out", metavar="DIR", help="The folder to write. The same command resumes in it.")
@OVERWRITE
@JSON
@click.option("--dry-run", is_flag=True, help="Show how columns are read, time and memory; stop.")
@click.option("--workers", type=click.IntRange(min=1), help="Run on this many local Dask workers.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the Dask scheduler at this address.")
@reads_tables
def study(
    data: str,
    options: dict[str, Any],
    out: str | None,
    overwrite: bool,
    as_json: bool,
    dry_run: bool,
    workers: int | None,
    scheduler: str | None,
    read: Read,
) -> None:
    """Estimate effects on every outcome, then learn and judge a rule for each.

    \b
    Example:
      grovr study trial.csv --treatment arm --treated small --control regular \\
        --outcomes reading,maths --covariates 'age,t0_*' --cluster school --out results
    """
    from grovr.core.files import to_json
    from grovr.study.checks import prepare
    from grovr.study.effort import describe_effort
    from grovr.study.plan import describe_columns, plan

    if out is None and not dry_run:
        raise click.UsageError("Give --out, the folder to write the study to.")
    if workers and scheduler:
        raise click.UsageError("Give --workers or --scheduler, not both.")
    design = prepare(*load_inputs(data, options, read))
    if dry_run or out is None:
        readable = f"{describe_columns(design)}\n{describe_effort(design)}"
        click.echo(to_json(plan(design)) if as_json else readable)
        return

    from grovr.study.run import run_design
    from grovr.study.workers import dask_client

    click.echo(describe_columns(design), err=True)
    with dask_client(workers, scheduler) as client:
        finished = run_design(design, out=out, overwrite=overwrite, executor=client)
    show(finished, out, as_json)


@click.command()
@click.option("--out", metavar="DIR", default="demo-study", show_default=True)
@click.option("--engine", type=ENGINE, default="auto", help="'native' needs no R package but grf.")
@click.option("--seed", type=int, default=1, show_default=True, help="For the data and the study.")
@OVERWRITE
@JSON
def demo(out: str, engine: str, seed: int, overwrite: bool, as_json: bool) -> None:
    """Run a whole study on a simulated community programme whose truth is known.

    \b
    Example:
      grovr demo --out demo-study
    """
    from grovr.study.demo import STORY, compare_with_truth, run_demo

    click.echo(STORY, err=True)
    finished = run_demo(out=out, overwrite=overwrite, engine=engine, seed=seed)
    show(finished, out, as_json)
    if not as_json:
        click.echo(f"\n{compare_with_truth(finished)}")
