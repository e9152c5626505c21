"""`grovr report`."""

from pathlib import Path

import click


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def report(folder: Path) -> None:
    """Rebuild a study's report, figures and tables without refitting.

    Only FOLDER/results.json is read, and R is not needed. A file that grovr did not write is
    never replaced.

    \b
    Example:
      grovr report my-study
    """
    from grovr.commands.report import rebuild_report

    click.echo(rebuild_report(folder))
