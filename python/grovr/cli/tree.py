"""`grovr tree`: the best rule for rewards that are already in a file."""

from functools import partial
from typing import Any

import click

from grovr.cli.options import COMMA_LIST, Read, reads_tables
from grovr.core.files import to_json


@click.command()
@click.argument("data", type=click.Path(dir_okay=False, allow_dash=True))
@click.option(
    "--covariates", type=COMMA_LIST, required=True, help="Names, or patterns such as 'x*'."
)
@click.option("--rewards", type=COMMA_LIST, required=True, help="A column for each action.")
@click.option("--control", metavar="COL", help="The reward of no treatment, which a cap must know.")
@click.option("--depth", type=int, default=2, show_default=True, help="Exact from 0 to 3.")
@click.option("--search-depth", type=int, help="Approximate: look only this many levels ahead.")
@click.option(
    "--min-node-size", type=int, default=1, show_default=True, help="Fewest rows in a leaf."
)
@click.option("--weight", metavar="COL", help="Row weights.")
@click.option("--max-share", type=float, help="Treat at most this share, from 0 to 1.")
@click.option(
    "--max-gap", type=float, help="Largest gap in share treated between protected groups."
)
@click.option("--protected", type=COMMA_LIST, help="The attributes that --max-gap is for, crossed.")
@click.option(
    "--engine", type=click.Choice(["auto", "r", "native"]), default="auto", show_default=True
)
@click.option("--split-step", type=int, default=1, help="Approximate: policytree's split.step.")
@click.option("--threads", type=int, help="For the native search.  [default: all cores]")
@click.option("--force", is_flag=True, help="Search on, however long it takes.")
@click.option(
    "--out", type=click.Path(dir_okay=False), help="Save the rule as JSON, for grovr apply."
)
@click.option("--json", "as_json", is_flag=True, help="Print only the rule's JSON.")
@reads_tables
def tree(data: str, out: str | None, as_json: bool, read: Read, **options: Any) -> None:
    """Find the policy tree with the largest reward.

    The reward shown is on the rows that were fitted, and overstates the rule's value. For a
    held-out value, use `grovr study`.

    \b
    Example:
      grovr tree scores.csv --covariates 'age,x*' --rewards control,treated \\
          --min-node-size 50 --max-share 0.3 --out rule.json
    """
    from grovr.commands.tree import search_file

    rule, summary = search_file(partial(read, data), **options)
    click.echo(to_json(rule.to_dict()) if as_json else summary)
    if out is not None:
        rule.save(out)
        click.echo(f"Wrote the rule to {out}", err=True)
