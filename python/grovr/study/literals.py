"""Values as R source, in which a user's text can only ever be text."""

import math
from collections.abc import Mapping


class Exact(float):
    """A number to write in hexadecimal: R can misread the last bit of a decimal."""


def storable(text: str) -> str:
    """R's strings hold neither NUL nor half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def literal(value: object, indent: str = "") -> str:
    """A value as R source. Text is escaped down to plain ASCII, so it can only ever be text."""
    inner = indent + "  "
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int() | float() if not math.isfinite(value):
            return str(value).replace("inf", "Inf").replace("nan", "NaN")
        case Exact() if not (value.is_integer() and abs(value) < 1e15):
            return value.hex()
        case int() | float():
            return repr(value)
        case str():
            safe = (
                c if " " <= c <= "~" and c not in '"\\' else f"\\U{{{ord(c):x}}}"
                for c in storable(value)
            )
            return f'"{"".join(safe)}"'
        case Mapping():
            names = [k if k.isascii() and k.isidentifier() else literal(k) for k in value]
            items = [
                f"{k} = {literal(v, inner)}" for k, v in zip(names, value.values(), strict=True)
            ]
        case list() | tuple():
            items = [literal(item, inner) for item in value]
        case _:
            raise TypeError(f"{value!r} has no R literal.")
    function = "c" if isinstance(value, tuple) else "list"
    if len(line := ", ".join(items)) + len(indent) < 70:
        return f"{function}({line})"
    return f"{function}(\n{inner}" + f",\n{inner}".join(items) + f"\n{indent})"
