"""`grovr forest` and `grovr ate`."""

from typing import TYPE_CHECKING

import click

from grovr.cli.models import describes_forest, read_for
from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, reads_tables
from grovr.core.files import refuse_to_overwrite

if TYPE_CHECKING:
    from grovr.commands.model import Model

IDS = click.option(
    "--id", "ids", type=COMMA_LIST, default=(), metavar="COLS", help="Columns to copy across."
)
VARIANCE = click.option("--variance", is_flag=True, help="Add each prediction's variance.")


@click.group()
def forest() -> None:
    """Fit any of grf's twelve forests, save it, and predict with it.

    \b
    Example:
      grovr forest fit trial.csv --outcome y --treatment w --covariates 'x*' --save forest.rds
      grovr forest predict forest.rds applicants.csv --id person --out effects.csv
    """


@forest.command()
@click.argument("data")
@describes_forest()
@click.option(
    "--save",
    metavar="FILE",
    help="An .rds file holds the forest and its training data; an .npz only what predicts.",
)
@click.option("--workers", type=click.IntRange(min=1), help="Grow on this many local Dask workers.")
@click.option("--scheduler", metavar="ADDRESS", help="Grow on the Dask scheduler at this address.")
@click.option("--scores", is_flag=True, help="Give covariates and rewards, for `grovr tree`.")
@VARIANCE
@IDS
@emits_table
@reads_tables
def fit(
    data: str,
    model: "Model",
    save: str | None,
    workers: int | None,
    scheduler: str | None,
    scores: bool,
    variance: bool,
    ids: tuple[str, ...],
    emit: Emit,
    read: Read,
) -> None:
    """Grow a forest, and give each row's out-of-bag prediction.

    Some kinds take several outcomes, and lm several treatments. With --save, the table is given
    only if --out or another option asks for it.

    \b
    Examples:
      grovr forest fit trial.csv --outcome y --treatment w --covariates 'x*' --save forest.rds
      grovr forest fit trial.csv --outcome y --treatment w --covariates 'x*' --scores --out g.csv
      grovr forest fit wages.csv --kind quantile --outcome wage --covariates age,region
      grovr forest fit big.parquet --outcome y --covariates 'x*' --workers 4 --save forest.npz
    """
    from grovr.commands import forest as tables
    from grovr.core.columns import select

    if save is not None:
        refuse_to_overwrite(save, data)
        if not save.lower().endswith((".rds", ".npz")):
            raise click.UsageError("--save takes a name that ends in .rds or .npz.")
    if workers and scheduler:
        raise click.UsageError("Give --workers or --scheduler, not both.")
    if scores and variance:
        raise click.UsageError("Scores have no variances. Give --scores or --variance.")
    prepared = model.prepare(read_for(model, read, data, ids=ids), ids)
    tables.require_offered(prepared.kind, scores=scores, variance=variance)
    if save is not None and save.lower().endswith(".npz"):
        tables.require_compact_form(prepared)
    copied = prepared.frame[select(prepared.frame, ids)]
    grown = tables.grow(prepared, workers, scheduler)
    click.echo(f"Grew a {grown.kind} on {len(grown.index):,} rows.", err=True)
    if save is not None:
        grown.save(save)
        click.echo(f"Saved it to {save}", err=True)
    if scores:
        emit(tables.scores(grown, prepared, ids), private=True)
    elif save is None or emit.out or emit.as_json or variance or ids:
        emit(tables.predictions(grown, None, copied, variance=variance), private=True)


@forest.command()
@click.argument("saved", metavar="FOREST")
@click.argument("data")
@VARIANCE
@IDS
@emits_table
@reads_tables
def predict(
    saved: str, data: str, variance: bool, ids: tuple[str, ...], emit: Emit, read: Read
) -> None:
    """Predict for new rows with a forest that grovr or R saved. Columns are matched by name.

    For the training rows use `grovr forest fit`, whose predictions are out-of-bag.

    \b
    Example:
      grovr forest predict forest.rds applicants.csv --id person --variance --out effects.parquet
    """
    from grovr.commands.forest import predict_file

    emit(predict_file(saved, data, read.reading, ids, variance=variance), private=True)


@click.command()
@click.argument("data", required=False)
@describes_forest()
@click.option("--forest", "saved", metavar="FILE.rds", help="Use this forest, in place of DATA.")
@click.option(
    "--target-sample",
    type=click.Choice(["all", "treated", "control", "overlap"]),
    default="all",
    show_default=True,
)
@click.option("--method", type=click.Choice(["AIPW", "TMLE"], case_sensitive=False), default="AIPW")
@click.option("--by", metavar="COL", help="Also give the effect within each level of this column.")
@click.option(
    "--differences", is_flag=True, help="With --by: each level's effect less the others'."
)
@emits_table
@reads_tables
def ate(
    data: str | None,
    model: "Model",
    saved: str | None,
    target_sample: str,
    method: str,
    by: str | None,
    differences: bool,
    emit: Emit,
    read: Read,
) -> None:
    """Estimate the average treatment effect, doubly robustly, with its 95% interval.

    \b
    Examples:
      grovr ate trial.csv --outcome y --treatment w --covariates 'x*' --cluster school --by sex
      grovr ate trial.csv --outcome y --treatment arm --control none --covariates 'x*' \\
        --propensity equal
      grovr ate --forest forest.rds --target-sample overlap
    """
    from grovr.commands import forest as tables
    from grovr.forests.storage import load_whole_forest

    if differences and by is None:
        raise click.UsageError("--differences compares the levels of --by. Give that too.")
    if saved is not None and data is None and by is None and model == type(model)():
        grown, groups = load_whole_forest(saved), None
    elif saved is None and data is not None and model.treatment:
        prepared = model.prepare(read_for(model, read, data, by))
        groups = None if by is None else prepared.known_before(by)
        grown = tables.grow(prepared)
    else:
        raise click.UsageError(
            "Give DATA with --treatment and its other columns, or --forest alone."
        )
    options = {"target_sample": target_sample, "method": method}
    emit(
        tables.average_effects(grown, groups, differences=differences, **options),
        private=groups is not None,
    )
