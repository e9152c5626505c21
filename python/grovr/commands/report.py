"""A study's report and tables, from its saved results."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from jinja2 import UndefinedError

from grovr.core.errors import InputError
from grovr.display.table import Table
from grovr.report import write_report
from grovr.report.paper import tables
from grovr.study.folder import STUDY
from grovr.study.ownership import (
    PAGE,
    RESULTS,
    manifest,
    own_files,
    refuse_others_files,
    replace_files,
)


def _results_file(study: Path) -> Path:
    return study if study.is_file() else study / RESULTS


@contextmanager
def _whole(source: Path) -> Iterator[None]:
    try:
        yield
    except (AttributeError, KeyError, TypeError, UndefinedError) as error:
        raise InputError(f"'{source}' is not a whole grovr study: {error!r}.") from None


def saved_tables(study: Path, names: Sequence[str]) -> dict[str, Table]:
    """The formatted tables with these names, or all of them."""
    with _whole(source := _results_file(study)):
        return tables(STUDY.read(source), names)


def rebuild_report(study: Path) -> Path:
    """Write the report beside a study's results, given them or their folder. Returns the page."""
    source = _results_file(study)
    results, folder = STUDY.read(source), source.parent
    refuse_others_files(folder, [PAGE], own_files(folder))
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staged:
        with _whole(source):
            write_report(results, staged)
        fingerprint = manifest(folder).get("fingerprint")
        replace_files(Path(staged), folder, whole=False, fingerprint=fingerprint)
    return folder / PAGE
