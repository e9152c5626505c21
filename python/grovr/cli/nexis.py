"""`grovr nexis`."""

from typing import Any

import click

from grovr.cli.models import by_arm
from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, reads_tables
from grovr.cli.represent_options import SEARCH
from grovr.core.files import refuse_to_overwrite, to_json


@click.command()
@click.argument("data")
@click.option("--outcome", metavar="COL", help="The outcome.")
@click.option("--treatment", metavar="COL", help="Who was treated.")
@click.option("--treated", metavar="LEVEL", help="The treated level, unless it is 1 or yes.")
@click.option("--control", metavar="LEVEL", help="The control level, or column of --scores.")
@click.option("--candidates", type=COMMA_LIST, default=(), help="Names, or patterns like 'atom_*'.")
@click.option("--table", metavar="FILE", multiple=True, help="More candidates: a table or .npz.")
@click.option("--table-columns", type=COMMA_LIST, help="Of each table.  [default: all but the key]")
@click.option("--key", metavar="COL[=COL]", help="Join the tables by this site id, not by row.")
@click.option("--before", metavar="COL", help="The outcome before treatment, to use its change.")
@click.option("--cluster", metavar="COL", help="Cluster ids.  [default: the key]")
@click.option("--strata", metavar="COL", help="Randomisation strata, as fixed effects.")
@click.option("--weight", metavar="COL", help="Sample weights.")
@click.option("--scores", type=COMMA_LIST, metavar="COL[,COL]", help="Effects, or one per arm.")
@click.option("--adjust-for", type=COMMA_LIST, default=(), help="Confounders, to fit scores on.")
@click.option("--nuisance", type=click.Choice(["blend", "grf"]), help="As in a study.")
@click.option("--propensity", type=by_arm, metavar="P|COL|ARM=…", help="As in a study.")
@click.option("--num-trees", default=2000, show_default=True, help="For fitted scores.")
@click.option("--assume-randomised", is_flag=True, help="Even if candidates predict treatment.")
@click.option("--alpha", default=0.05, show_default=True, help="Chance of any false certification.")
@SEARCH
@click.option(
    "--atoms/--no-atoms", default=None, help="Allow for noisy sizes in mostly zero columns."
)
@click.option("--min-active", default=5, show_default=True, help="Fewest rows, sites or clusters.")
@click.option("--seed", default=1, show_default=True, help="For gcm and for fitted scores.")
@click.option(
    "--plots", type=click.Path(file_okay=False), help="Draw three figures in this folder."
)
@emits_table
@reads_tables
def nexis(data: str, read: Read, emit: Emit, plots: str | None, **options: Any) -> None:
    """Which of many correlated candidates modify the treatment effect?

    Candidates must be measured before treatment. Treatment is taken as randomised unless there
    are doubly robust scores, given with --scores or fitted with --adjust-for. What is found is a
    hypothesis to test in new data.

    \b
    Examples:
      grovr nexis trial.csv --treatment grant --outcome employed --candidates 'age,sex,atom_*'
      grovr nexis people.csv --treatment grant --outcome spend_2017 --before spend_2015 \\
          --candidates age,sex --table codes.npz --key village --plots figures
      grovr nexis survey.dta --treatment quit --outcome gain --candidates 'x*' --adjust-for 'x*'
    """
    from grovr.commands.nexis import draw, find_modifiers
    from grovr.io.write import write_table
    from grovr.modifiers.results import NEXIS

    if emit.out:
        refuse_to_overwrite(emit.out, *options["table"])
    result = find_modifiers(data, read.reading, options)
    if emit.out:
        write_table(result.to_frame().reset_index(), emit.out, private=True)
    if plots:
        draw(result, plots)
    saved = {"format": NEXIS.number}
    click.echo(to_json(saved | result.to_dict()) if emit.as_json else result.summary())
