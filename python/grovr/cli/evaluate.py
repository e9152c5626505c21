"""`grovr evaluate`."""

from typing import TYPE_CHECKING, Any

import click

from grovr.cli.models import LOWER, PLOT, SCORE_OPTIONS, by_arm, model_options, save_plot
from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, reads_tables
from grovr.cli.rule import ALLOW_MISSING, UNRECOMMENDED
from grovr.core.files import to_json

if TYPE_CHECKING:
    from grovr.commands.model import Model


@click.command()
@click.argument("data")
@click.option("--rule", metavar="FILE", multiple=True, help="A saved rule.")
@UNRECOMMENDED
@ALLOW_MISSING
@click.option("--decision", metavar="COL", multiple=True, help="A column of arms or chances.")
@click.option(
    "--priority",
    metavar="COL|ARM=COL,…",
    type=by_arm,
    multiple=True,
    help="A ranking, with --share. With several treatments, name the arms that it gives.",
)
@click.option("--share", type=float, multiple=True, help="The share that a ranking treats.")
@click.option("--scores", type=COMMA_LIST, metavar="COLS", help="Each arm's doubly robust scores.")
@model_options(
    *("outcome", "treatment", "treated", "control", "covariates", "propensity"),
    *("cluster", "weight", "event", "horizon", "num_trees", "seed", *SCORE_OPTIONS),
)
@LOWER
@click.option("--cost", metavar="C|COL|ARM=…", type=by_arm, help="In the outcome's units.")
@click.option("--price", metavar="P|COL|ARM=…", type=by_arm, help="The money to treat one person.")
@click.option("--worth", type=float, help="The money that a unit of the outcome is worth.")
@click.option("--level", default=0.95, show_default=True, help="Of the intervals.")
@PLOT
@emits_table
@reads_tables
def evaluate(
    data: str, model: "Model", plot: str | None, read: Read, emit: Emit, **options: Any
) -> None:
    """What would these allocations gain, and which is better?

    Each is compared with treating no one, everyone, and as many at random, and with each other
    on the same rows. --rule, --decision, --priority and --share may all be repeated. Without
    --scores, they are fitted as in a study.

    Use rows that played no part in choosing the allocations. A study's rule looks too good on the
    study's own data: its honest gain there is in the study's report.

    \b
    Examples:
      grovr evaluate new.csv --rule study/rules/purpose.json --decision referred \\
          --treatment joined --outcome purpose --covariates age,deprivation,loneliness
      grovr evaluate scored.csv --scores y0,y1 --priority risk --priority need \\
          --share 0.1 --share 0.3
    """
    from grovr.commands.evaluate import evaluate_file

    result = evaluate_file(data, read.reading, model, emit.out, options)
    click.echo(to_json(result.to_dict()) if emit.as_json else repr(result))
    if emit.out is not None:
        Emit(emit.out, as_json=False)(result.to_frame(), private=True)
    save_plot(result, plot)
