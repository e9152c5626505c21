"""`grovr study` and `grovr demo`."""

import functools
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.options import (
    COMMA_LIST,
    Command,
    Read,
    name_and_value,
    number_or_column,
    reads_tables,
)

if TYPE_CHECKING:
    import pandas as pd

    from grovr.study.spec import StudySpec
    from grovr.study.study import Study

ENGINE = click.Choice(["auto", "r", "native"])


def _cost(_: object, __: object, items: tuple[str, ...] | None) -> object:
    if items and len(items) == 1 and "=" not in items[0]:
        return number_or_column(items[0])
    return items and {
        outcome: number_or_column(cost) for outcome, cost in map(name_and_value, items)
    }


def _keep(_: object, __: object, items: tuple[str, ...] | None) -> object:
    pairs = list(map(name_and_value, items or ()))
    return {name: [v for n, v in pairs if n == name] for name, _ in pairs} or None


def _option(kind: Any, metavar: str | None, text: str, **more: Any) -> dict[str, Any]:
    return {"type": kind, "metavar": metavar, "help": text, "default": None, **more}


SPEC_OPTIONS = {
    "treatment": _option(str, "COL", "Who was treated."),
    "treated": _option(str, "LEVEL", "The treated level, unless 1, true or yes."),
    "control": _option(str, "LEVEL", "The control level, when there are more than two."),
    "outcomes": _option(COMMA_LIST, "COLS", "The prespecified outcomes."),
    "covariates": _option(COMMA_LIST, "COLS", "Pre-treatment columns, by name or 'pattern*'."),
    "keep": _option(COMMA_LIST, "COL=LEVEL,…", "Use only these rows.", callback=_keep),
    "cluster": _option(str, "COL", "Ids of the units sampled or assigned together."),
    "weight": _option(str, "COL", "Sample weights."),
    "equalize_cluster_weights": _option(bool, None, "Count each cluster once.", is_flag=True),
    "propensity": _option(number_or_column, "P|COL", "The known chance of treatment."),
    "lower_is_better": _option(COMMA_LIST, "COLS", "Outcomes that treatment should reduce."),
    "cost": _option(
        COMMA_LIST,
        "C|COL",
        "The cost of treating one row, in the outcome's units; or OUTCOME=C,… for each.",
        callback=_cost,
    ),
    "max_share": _option(float, "Q", "Treat at most this share."),
    "protected": _option(COMMA_LIST, "COLS", "Attributes to audit on and not to split on."),
    "max_gap": _option(float, "G", "Cap the gap in share treated between protected groups."),
    "gap_between": _option(COMMA_LIST, "COLS", "The attributes for --max-gap.  [default: all]"),
    "current": _option(str, "COL", "Today's allocation, for the audit."),
    "policy_outcomes": _option(COMMA_LIST, "COLS", "Give these a rule whatever their effect."),
    "policy_covariates": _option(COMMA_LIST, "COLS", "The columns that a rule may split on."),
    "modifiers": _option(click.Choice(["nexis"]), None, "Split only on what NEXIS certifies."),
    "depth": _option(int, "1|2", "Fix the depth.  [default: cross-validated]"),
    "depth_threshold": _option(float, "SD", "What depth 2 must gain.  [default: 0.01]"),
    "min_node_size": _option(int, "N", "Fewest training rows in a leaf.  [default: 30 to 250]"),
    "test_share": _option(float, "Q", "The share held out.  [default: 0.5]"),
    "refits": _option(int, "N", "Splits to judge stability on.  [default: 200]"),
    "alpha": _option(float, "A", "The family-wise error rate.  [default: 0.05]"),
    "num_trees": _option(int, "N", "Trees in each forest.  [default: 2000]"),
    "engine": _option(ENGINE, None, "'native' needs no R package but grf.  [default: auto]"),
    "seed": _option(int, "S", "[default: 1]"),
}


def study_options(command: Command) -> Command:
    """Add --config and the specification's options, and pass the command `options`, a dict."""

    @functools.wraps(command)
    def run(*args: Any, config: str | None, **params: Any) -> Any:
        from grovr.study.spec import read_config

        typed = {name: value for name in SPEC_OPTIONS if (value := params.pop(name)) is not None}
        return command(*args, options=(read_config(config) if config else {}) | typed, **params)

    click.option(
        "--config",
        type=click.Path(exists=True, dir_okay=False),
        help="A TOML file of these options, which those typed here override.",
    )(run)
    for name, settings in reversed(SPEC_OPTIONS.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(run)
    return run


def load_inputs(
    data: str, options: dict[str, Any], read: Read
) -> tuple["pd.DataFrame", "StudySpec"]:
    """The specification, and the columns of the file that it names."""
    from dataclasses import asdict

    from grovr.io.reading import Reading
    from grovr.study.spec import StudySpec

    spec = StudySpec.from_dict({key: value for key, value in options.items() if key != "reading"})
    if not isinstance(table := options.get("reading", {}), dict):
        raise click.UsageError("In the TOML file, reading must be a table: [reading].")
    reading = Reading.from_dict({"categorical": spec.categorical, **table})
    columns = [*spec.columns, *spec.categorical]
    return read(data, columns=columns, text_columns=[spec.cluster], **asdict(reading)), spec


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
    """Estimate effects on every outcome, then learn and judge a rule for each that has one.

    \b
    Example:
      grovr study trial.csv --treatment arm --treated small --control regular \\
        --outcomes reading,maths --covariates 'age,t0_*' --cluster school --out results
    """
    from grovr.core.files import to_json
    from grovr.study.design import prepare
    from grovr.study.plan import describe_columns, describe_effort, plan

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
