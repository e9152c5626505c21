"""Writing files whole or not at all, and the versioned JSON that grovr stores."""

import json
import math
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from grovr.core.errors import InputError

type PathLike = str | os.PathLike[str]
type Json = dict[str, Any]


@contextmanager
def write_atomically(path: PathLike, *, private: bool = False) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once it is written in full.

    A `private` file can be read by its owner alone, from its first byte.
    """
    target = Path(path)
    if target.is_symlink() or (target.exists() and not target.is_file()):
        raise InputError(f"Cannot write '{path}': it is a link, folder or device, not a file.")
    # The name keeps its endings, from which writers choose a format.
    partial = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{target.name[-50:]}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        if private:
            partial.touch(mode=0o600)
        elif target.exists():  # A file that was private stays so, even while it is being written.
            partial.touch(mode=stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def refuse_to_overwrite(out: PathLike, *inputs: PathLike) -> None:
    """Stop before `out` replaces one of `inputs`, under whatever name or link."""
    for source in inputs:
        if os.path.isfile(out) and os.path.isfile(source) and os.path.samefile(out, source):
            raise InputError(f"Writing to '{out}' would replace the input. Choose another name.")


def plain(value: Any) -> Any:
    """`value` as plain JSON types. A figure that is not finite becomes null."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(content: Any) -> str:
    return json.dumps(plain(content), indent=1, ensure_ascii=False, allow_nan=False)


def write_json(content: Json, path: PathLike, *, private: bool = False) -> None:
    with write_atomically(path, private=private) as partial:
        partial.write_text(to_json(content) + "\n", encoding="utf-8")
