"""`grovr rate` and `grovr qini`."""

from typing import TYPE_CHECKING, Any

import click

from grovr.cli.models import (
    LOWER,
    PLOT,
    SCORE_OPTIONS,
    by_arm,
    describes_forest,
    read_for,
    save_plot,
)
from grovr.cli.options import (
    COMMA_LIST,
    Command,
    Emit,
    Read,
    emits_table,
    reads_tables,
)

if TYPE_CHECKING:
    from grovr.commands.model import Model, Prepared
    from grovr.commands.ranking import Evaluation


def _judges_ranking(command: Command) -> Command:
    """Add the options that both commands end with."""
    test_share = click.option(
        "--test-share",
        default=0.5,
        show_default=True,
        help="The share of clusters, or rows, kept from the forest that ranks.",
    )
    replicates = click.option(
        "--replicates",
        type=click.IntRange(2, 100_000),
        default=200,
        help="For the bootstrap.  [default: 200]",
    )
    return LOWER(test_share(replicates(PLOT(emits_table(reads_tables(command))))))


def _spends(_: object, __: object, items: tuple[str, ...]) -> list[float]:
    return [click.FloatRange(min=0)(item) for item in items]


def _evaluate(data: "Prepared", test_share: float | None, lower_is_better: bool) -> "Evaluation":
    from grovr.commands.ranking import Evaluation

    evaluation = Evaluation.of(data, test_share=test_share, lower_is_better=lower_is_better)
    scored, others = len(evaluation.scores), len(data.frame) - len(evaluation.scores)
    source = f"The ranking forest saw only the other {others:,}."
    if test_share is None:
        source = "The priorities must not have been fitted to their outcomes."
    click.echo(f"Judged on {scored:,} rows. {source}", err=True)
    return evaluation


@click.command()
@click.argument("data")
@describes_forest(*SCORE_OPTIONS)
@click.option(
    "--priority",
    type=COMMA_LIST,
    default=(),
    metavar="COLS",
    help="One ranking, or two to compare, highest first.  [default: a forest's]",
)
@click.option("--with-forest", is_flag=True, help="Compare a forest's ranking with --priority.")
@click.option(
    "--target", type=click.Choice(["AUTOC", "QINI"], case_sensitive=False), default="AUTOC"
)
@click.option("--curve", is_flag=True, help="Give the TOC curve, in place of its area.")
@_judges_ranking
def rate(
    data: str,
    model: "Model",
    priority: tuple[str, ...],
    with_forest: bool,
    target: str,
    curve: bool,
    lower_is_better: bool,
    test_share: float,
    replicates: int,
    plot: str | None,
    emit: Emit,
    read: Read,
) -> None:
    """Test whether a ranking finds those who benefit most (RATE).

    The ranking is a column, judged on all rows, or a forest's, which is grown on some rows and
    judged on the others. The scores that judge it are fitted as a study's are.

    \b
    Examples:
      grovr rate trial.csv --outcome y --treatment w --covariates 'x*' --plot toc.png
      grovr rate trial.csv --outcome y --treatment w --covariates 'x*' --priority risk
    """
    from grovr.commands.ranking import require_one_ranking
    from grovr.commands.scores import enrol

    if len(priority) + with_forest > 2:
        raise click.UsageError("A RATE compares two rankings at most.")
    prepared = enrol(model, read_for(model, read, data, *priority))
    require_one_ranking(prepared, priority)
    held_out = test_share if with_forest or not priority else None
    shares = [share / 20 for share in range(1, 21)]
    evaluation = _evaluate(prepared, held_out, lower_is_better)
    found = evaluation.rate(priority, target=target, q=shares, R=replicates)
    emit(found.toc if curve else found.to_frame().assign(target=target))
    save_plot(found, plot)


@click.command()
@click.argument("data")
@describes_forest(*SCORE_OPTIONS)
@click.option(
    "--cost",
    type=by_arm,
    default="1",
    metavar="C|COL",
    help="Of treating one row; or ARM=C,… for each arm. With 1, the default, spend is a share.",
)
@click.option(
    "--priority",
    type=by_arm,
    metavar="COL",
    help="Predicted benefit, or ARM=COL,…; only above 0 is treated.  [default: a forest's]",
)
@click.option(
    "--spend",
    type=COMMA_LIST,
    default=(),
    metavar="S,…",
    callback=_spends,
    help="Spends per row to report.  [default: ten, up to the dearest arm for all]",
)
@_judges_ranking
def qini(
    data: str,
    model: "Model",
    cost: Any,
    priority: Any,
    spend: list[float],
    lower_is_better: bool,
    test_share: float,
    replicates: int,
    plot: str | None,
    emit: Emit,
    read: Read,
) -> None:
    """Estimate what each budget gains when it is spent where benefit per cost is highest.

    Benefits are a column's, judged on all rows, or a forest's, which is grown on some rows and
    judged on the others. `over_untargeted` is the lead over random allocation or, with several
    arms, over one that knows only each arm's mean predicted benefit and cost.

    \b
    Examples:
      grovr qini trial.csv --outcome y --treatment w --covariates 'x*' --spend 0.1,0.3
      grovr qini trial.csv --outcome y --treatment arm --control none --propensity equal \\
        --covariates 'x*' --cost call=2,visit=9 --plot qini.png
    """
    from grovr.commands.ranking import gains_table, per_arm
    from grovr.commands.scores import enrol
    from grovr.core.options import columns_in

    prepared = enrol(model, read_for(model, read, data, *columns_in(cost), *columns_in(priority)))
    per_arm(prepared, cost, "--cost")  # Refuse before the work, not after it.
    evaluation = _evaluate(prepared, test_share if priority is None else None, lower_is_better)
    curve, baseline = evaluation.qini(priority, cost, R=replicates)
    emit(gains_table(curve, baseline, spend))
    save_plot(curve, plot)
