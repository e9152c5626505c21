"""`grovr audit`."""

from typing import TYPE_CHECKING, Any

import click

from grovr.cli.models import LOWER, SCORE_OPTIONS, by_arm, model_options
from grovr.cli.options import (
    COMMA_LIST,
    Emit,
    Read,
    emits_table,
    name_and_value,
    number_or_column,
    reads_tables,
)
from grovr.cli.rule import ALLOW_MISSING, UNRECOMMENDED
from grovr.core.files import Json, to_json

if TYPE_CHECKING:
    from grovr.commands.model import Model


def _assignments(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Json:
    return dict(map(name_and_value, given))


def _bands(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Json:
    return {
        name: [click.FLOAT(cut, param, ctx) for cut in cuts.split(",")]
        for name, cuts in _assignments(ctx, param, given).items()
    }


@click.command()
@click.argument("data")
@click.option("--protected", type=COMMA_LIST, required=True, help="The attributes to audit.")
@click.option("--rule", metavar="FILE", help="Audit a saved rule.")
@UNRECOMMENDED
@ALLOW_MISSING
@click.option("--decision", metavar="COL", help="Or audit a column of decisions or chances.")
@click.option("--priority", metavar="COL", help="Or audit a ranking, with --share.")
@click.option("--share", type=float, help="The share treated: of a ranking, or a rule's budget.")
@click.option("--scores", type=COMMA_LIST, metavar="COLS", help="Each arm's doubly robust scores.")
@model_options(
    *("outcome", "treatment", "treated", "control", "covariates", "propensity"),
    *("cluster", "weight", "event", "horizon", "num_trees", "seed", *SCORE_OPTIONS),
)
@click.option("--current", metavar="P|COL", type=number_or_column, help="Current practice.")
@click.option("--cost", metavar="C|COL|ARM=…", type=by_arm, help="In the outcome's units.")
@LOWER
@click.option(
    "--reference",
    metavar="COL=GROUP",
    multiple=True,
    callback=_assignments,
    help="Measure gaps from this group.  [default: the largest]",
)
@click.option("--bands", metavar="COL=A,B", multiple=True, callback=_bands, help="As age=30,65.")
@click.option("--intersections", default=2, show_default=True, help="Attributes crossed at once.")
@click.option("--level", default=0.95, show_default=True, help="Of the simultaneous intervals.")
@emits_table
@reads_tables
def audit(data: str, model: "Model", read: Read, emit: Emit, **options: Any) -> None:
    """Who gains and who loses under an allocation, and through which proxies?

    Use rows that played no part in choosing the allocation. Without --scores, they are fitted as
    in a study. With --covariates, proxies are looked for behind any allocation, and a rule is
    compared with the best rules that close its gap in treatment. What is printed holds nothing
    about fewer than ten people. The table in --out has every group, and only you can read it.

    \b
    Examples:
      grovr audit new.csv --rule study/rules/purpose.json --protected ethnicity,age \\
          --treatment joined --outcome purpose --covariates age,deprivation,loneliness
      grovr audit scored.csv --priority risk --share 0.2 --scores y0,y1 --protected sex
    """
    from grovr.commands.audit import audit_file
    from grovr.fairness.text import frontier_text

    result, frontiers = audit_file(data, read.reading, model, emit.out, options)
    if emit.as_json:
        click.echo(to_json(result.to_dict() | {"frontiers": frontiers}))
    else:
        click.echo("\n\n".join([repr(result), *map(frontier_text, frontiers.values())]))
