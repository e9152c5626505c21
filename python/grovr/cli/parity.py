"""`grovr parity`."""

import click

from grovr.cli.options import COMMA_LIST


@click.command()
@click.argument("folder", metavar="[DIR]", required=False)
@click.option("--only", type=COMMA_LIST, metavar="CHECKS", help="Run only these checks.")
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def parity(folder: str | None, only: tuple[str, ...] | None, as_json: bool) -> None:
    """Show that grovr's numbers are R's. Exits 1 on a mismatch.

    Every front end runs through the bridge and in a separate Rscript process. With DIR, that
    study is recomputed in plain R instead, which takes about as long as its forests did.

    \b
    Examples:
      grovr parity
      grovr parity --only causal_forest,native_search
      grovr parity demo-study
    """
    from grovr import check_parity, check_study
    from grovr.core.files import to_json

    if folder is not None and only:
        raise click.UsageError("--only chooses among the front ends. A study is checked whole.")
    found = check_parity(only or ()) if folder is None else check_study(folder)
    click.echo(to_json(found.to_dict()) if as_json else repr(found))
    click.get_current_context().exit(0 if found.passed else 1)
