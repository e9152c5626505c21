"""`grovr report`."""

from pathlib import Path

import click

from grovr.core.errors import InputError


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def report(folder: Path) -> None:
    """Rebuild a study's report, figures and tables without refitting.

    Only FOLDER/results.json is read, and R is not needed.

    \b
    Example:
      grovr report my-study
    """
    from jinja2 import UndefinedError

    from grovr.report import write_report
    from grovr.study.folder import STUDY

    source = folder if folder.is_file() else folder / "results.json"
    results = STUDY.read(source)
    try:
        page = write_report(results, source.parent)
    except (AttributeError, KeyError, TypeError, UndefinedError) as error:
        raise InputError(f"'{source}' is not a whole grovr study: {error!r}.") from None
    click.echo(page)
