"""Which files in a folder are grovr's, and replacing those and no others."""

import hashlib
import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, write_json
from grovr.core.formats import Format

RESULTS, PAGE, MANIFEST, PRIVATE = "results.json", "report.html", ".grovr", "private"
FILE_LIST = Format("list of files", 2)
EDITED = f"{PRIVATE}/edited"
# For a folder that was copied without its list of files.
SIGNATURES = {
    PAGE: rb'name="generator" content="grovr|<footer>Made by grovr',
    "reproduce.R": rb"\A# .*grovr study",
}
_is_private_name = re.compile(
    r"private/(?:inputs\.parquet|(?:dictionary|embedder|codes)\.npz|reading\.json|report\.html|rows/\d+\.parquet"
    r"|r/[\w-]+\.(?:f64|f64\.gz|txt)|forests/[^/]+|atoms/[^/]+)"
).fullmatch

# Each file's SHA-256 as grovr wrote it, or None where that is not known.
type Digests = dict[str, str | None]


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def manifest(folder: Path) -> Json:
    """The folder's list of files. One that is absent or damaged lists nothing."""
    content = _json(folder / MANIFEST)
    if isinstance(content.get("format"), int):
        FILE_LIST.check(content["format"], folder / MANIFEST)
    return content


def listed_files(folder: Path) -> Digests:
    """The files that grovr recorded. The list may have come from anyone."""
    content = manifest(folder)
    names = [name for name in content.get("files", []) if _lies_inside(folder, name)]
    return {name: content.get("digests", {}).get(name) for name in names}


def own_files(folder: Path) -> Digests:
    """The listed files, and those that show by their content that they are a study's."""
    results, found = _json(folder / RESULTS), list[str]()
    if {"format", "fingerprint", "outcomes"} <= results.keys():
        mentioned = json.dumps(results["outcomes"], ensure_ascii=False)
        rules = [name for name in files_under(folder, "rules") if f'"{name}"' in mentioned]
        found += [RESULTS, *(name for name in rules if "format" in _json(folder / name))]
        found += filter(_is_private_name, files_under(folder, PRIVATE))
    for name, signature in SIGNATURES.items():
        with suppress(OSError):
            found += [name] * bool(re.search(signature, (folder / name).read_bytes()))
    return dict.fromkeys(n for n in found if _lies_inside(folder, n)) | listed_files(folder)


def unlisted_exhibits(folder: Path) -> set[str]:
    """The figures and tables of a report that the list does not know, found by drawing it again."""
    from grovr.report import write_report

    if PAGE in listed_files(folder) or PAGE not in own_files(folder):
        return set()
    # Whatever stops the old report being drawn only leaves its files alone.
    with tempfile.TemporaryDirectory() as scratch, suppress(Exception):
        write_report(_json(folder / RESULTS), scratch)
        return {name for name in files_under(Path(scratch)) if _lies_inside(folder, name)}
    return set()


def files_under(folder: Path, part: str = "") -> list[str]:
    found = (Path(root, name) for root, _, names in os.walk(folder / part) for name in names)
    return sorted(path.relative_to(folder).as_posix() for path in found)


def refuse_others_files(folder: Path, names: Iterable[str], own: Iterable[str]) -> None:
    """Stop if writing these files would replace something that grovr did not write."""

    def blocked(name: str) -> bool:
        places = (folder / parent for parent in Path(name).parents)
        return os.path.lexists(folder / name) or any(place.is_file() for place in places)

    if taken := sorted(filter(blocked, set(names) - set(own))):
        raise InputError(
            f"'{folder}' already has {listing(taken)}, which grovr did not write and will not "
            "replace. Move or rename what is in the way, and run this again."
        )


def replace_files(staged: Path, folder: Path, *, whole: bool, fingerprint: str | None) -> None:
    """Move the staged files into the folder. Its other files of ours go if the study is `whole`."""
    new: Digests = {name: digest(staged / name) for name in files_under(staged)}
    own = dict.fromkeys(unlisted_exhibits(folder)) | own_files(folder)
    same = [name for name in new.keys() - own if _is_unchanged(folder / name, new[name])]
    refuse_others_files(folder, new, [*own, *same])
    for name in sorted(own if whole else own.keys() & new):
        _keep_if_edited(folder, name, own[name])

    def record(files: Digests, fingerprint: str | None) -> None:
        content = {"format": FILE_LIST.number, "fingerprint": fingerprint, "files": sorted(files)}
        write_json(content | {"digests": dict(sorted(files.items()))}, folder / MANIFEST)

    # Should this be cut short, every file is still known to be ours, and results.json is absent.
    record(own | dict.fromkeys(new), None)
    for name in (RESULTS, *(own.keys() - new)) if whole else ():
        (folder / name).unlink(missing_ok=True)
    for name in sorted(new, key=lambda name: name == RESULTS):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (staged / name).replace(folder / name)
    record(new if whole else own | new, fingerprint)


def is_intact(path: Path, written: str | None) -> bool:
    return _is_unchanged(path, written) if written else path.is_file()


def _is_unchanged(path: Path, written: str | None) -> bool:
    return path.is_file() and not path.is_symlink() and digest(path) == written


def _keep_if_edited(folder: Path, name: str, written: str | None) -> None:
    path = folder / name
    if written and path.is_file() and path.stat().st_size and (now := digest(path)) != written:
        kept = folder / EDITED / f"{now[:8]}-{path.name}"
        (folder / PRIVATE).mkdir(mode=0o700, exist_ok=True)
        kept.parent.mkdir(exist_ok=True)
        path.replace(kept)
        message = f"'{path}' has changed since grovr wrote it, so it is kept as '{kept}'."
        warnings.warn(message, GrovrWarning, stacklevel=2)


def _lies_inside(folder: Path, name: object) -> bool:
    """Whether a name leads to a file's place in the folder, through no link."""
    if not isinstance(name, str) or not name or Path(name).is_absolute():
        return False
    path = folder.resolve() / name
    return path == path.resolve() and not os.path.isdir(path)


def _json(path: Path) -> Json:
    with suppress(OSError, ValueError, RecursionError):
        if isinstance(content := json.loads(path.read_bytes()), dict):
            return content
    return {}
