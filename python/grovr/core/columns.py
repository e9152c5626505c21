"""Finding columns by the names and patterns that a user types."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any

from grovr.core.errors import InputError

# A data frame, or just its column names.
type Named = Any


def name_key(name: object) -> str:
    """What two spellings of one name share: 'Birth Year' is 'birth_year'."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", str(name)).strip().casefold())


def matches(table: Named, name: str) -> list[str]:
    """The columns called `name`, or failing that, called so but for case and spacing."""
    names, key = _names(table), name_key(name)
    return [n for n in names if n == name] or [n for n in names if name_key(n) == key]


def find(table: Named, name: str) -> str:
    """The one column that `name` means. A mistyped name is refused with the nearest match."""
    found = matches(table, name)
    if not found:
        raise InputError(f"There is no column {name!r}. {suggestion(table, name)}")
    if len(found) > 1:
        advice = "Spell it exactly." if len(set(found)) > 1 else "Rename all but one."
        raise InputError(f"{name!r} fits more than one column: {listing(found)}. {advice}")
    return found[0]


def select(table: Named, patterns: str | Iterable[str]) -> list[str]:
    """The columns that names and patterns such as 't0_*' mean, in the order asked, each once."""
    names = _names(table)
    keys: list[str] = []  # Slow for a wide table, and not needed for exact names.
    distinct = {name for name, count in Counter(names).items() if count == 1}
    chosen: list[str] = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        if pattern in distinct:
            chosen.append(pattern)
            continue
        key, keys = name_key(pattern), keys or [name_key(name) for name in names]
        if key in keys or not set(key) & set("*?["):
            chosen.append(find(names, pattern))
        elif found := [n for n, k in zip(names, keys, strict=True) if k and fnmatchcase(k, key)]:
            chosen += found
        else:
            raise InputError(f"No column matches {pattern!r}. {suggestion(names, pattern)}")
    return list(dict.fromkeys(chosen))


def suggestion(table: Named, name: str) -> str:
    """A sentence with the nearest column name, or else with the names there are."""
    by_key = {name_key(known): known for known in _names(table) if known != ""}
    if nearest := difflib.get_close_matches(name_key(name), by_key, n=1):
        return f"Did you mean {by_key[nearest[0]]!r}?"
    return f"The columns are {listing(by_key.values(), most=12)}."


def listing(names: Iterable[object], most: int = 6) -> str:
    """The first few names, quoted, for a message."""
    shown = [repr(str(name)[:60]) for name in names]
    more = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more


def _names(table: Named) -> list[str]:
    return list(table.columns if hasattr(table, "columns") else table)
