"""Rebuilding a study's report from its results."""

import tempfile
from pathlib import Path

from jinja2 import UndefinedError

from grovr.core.errors import InputError
from grovr.report import write_report
from grovr.study.folder import STUDY
from grovr.study.ownership import (
    PAGE,
    RESULTS,
    manifest,
    own_files,
    refuse_others_files,
    replace_files,
)


def rebuild_report(study: Path) -> Path:
    """Write the report beside a study's results, given them or their folder. Returns the page."""
    source = study if study.is_file() else study / RESULTS
    results, folder = STUDY.read(source), source.parent
    refuse_others_files(folder, [PAGE], own_files(folder))
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as staged:
        try:
            write_report(results, staged)
        except (AttributeError, KeyError, TypeError, UndefinedError) as error:
            raise InputError(f"'{source}' is not a whole grovr study: {error!r}.") from None
        fingerprint = manifest(folder).get("fingerprint")
        replace_files(Path(staged), folder, whole=False, fingerprint=fingerprint)
    return folder / PAGE
