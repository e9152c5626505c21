"""`grovr report`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@click.option(
    "--table",
    "names",
    multiple=True,
    metavar="NAME,…",
    help="Print these tables instead: baseline, effects, subgroups, rule, fairness and others.",
)
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write the tables, by default all, to this .docx, .tex, .md or .xlsx file instead.",
)
def report(folder: Path, names: tuple[str, ...], out: Path | None) -> None:
    """Rebuild a study's report, or take its tables for a paper, without refitting.

    Only FOLDER/results.json is read, and R is not needed. Rebuilding replaces only the files
    that grovr wrote.

    \b
    Examples:
      grovr report my-study
      grovr report my-study --table baseline,effects --out tables.docx
    """
    from grovr.commands.report import rebuild_report, saved_tables
    from grovr.display.table import save_tables

    if not names and out is None:
        click.echo(rebuild_report(folder))
        return
    tables = saved_tables(folder, [name.strip() for given in names for name in given.split(",")])
    if out is None:
        click.echo("\n\n\n".join(map(repr, tables.values())))
    else:
        save_tables(tables, out)
        click.echo(f"Wrote {', '.join(tables)} to {out}", err=True)
