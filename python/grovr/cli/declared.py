"""The flags of options that are declared in a dataclass."""

import csv
from collections.abc import Callable, Collection
from dataclasses import MISSING, Field, fields
from functools import partial
from typing import Any

import click
from msgspec import inspect

from grovr.core.options import Help, Options, kinds_of

type Command = Callable[..., Any]


class CommaList(click.ParamType[tuple[str, ...]]):
    """`a,b` as ("a", "b"). An item that holds a comma goes in double quotes."""

    name = "A,B"

    def convert(self, value: Any, param: Any, ctx: Any) -> tuple[str, ...]:
        if not isinstance(value, str):
            return tuple(value)
        rows = csv.reader(value.splitlines(), skipinitialspace=True)
        return tuple(item.strip() for row in rows for item in row if item.strip())


def number_or_column(text: str) -> float | str:
    """The `type=` of an option that takes one number for all rows, or a column's name."""
    try:
        return float(text)
    except ValueError:
        return text


def name_and_value(text: str) -> tuple[str, str]:
    """The two sides of NAME=VALUE."""
    name, equals, value = text.partition("=")
    if not equals:
        raise click.BadParameter(f"{text!r} is not of the form NAME=VALUE.")
    return name.strip(), value.strip()


COMMA_LIST = CommaList()


def declared_options(
    kind: type[Options], skip: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Add a flag for each option that has help. One that is not typed is None."""

    def decorate(command: Command) -> Command:
        # A subclass's own options come first, and click lists options in reverse.
        for option in sorted(fields(kind), key=lambda o: o.name not in kind.__annotations__)[::-1]:
            for said in getattr(option.type, "__metadata__", ()):
                if isinstance(said, Help) and option.name not in skip:
                    click.option(f"--{option.name.replace('_', '-')}", **_flag(option, said))(
                        command
                    )
        return command

    return decorate


def _flag(option: Field[Any], said: Help) -> dict[str, Any]:
    kinds = {type(kind): kind for kind in kinds_of(option.type)}
    shown = option.default and option.default is not MISSING
    text = said.text + (f"  [default: {option.default}]" if shown else "")
    flag: dict[str, Any] = {"help": text, "metavar": said.metavar, "default": None}
    if inspect.BoolType in kinds:
        return flag | {"is_flag": True}
    if values := getattr(kinds.get(inspect.DictType), "value_type", None):
        listed = isinstance(values, inspect.AnyType)
        return flag | {"type": COMMA_LIST, "callback": partial(_by_name, listed)}
    if inspect.ListType in kinds:
        return flag | {"type": COMMA_LIST, "metavar": said.metavar or "COLS"}
    if choices := getattr(kinds.get(inspect.LiteralType), "values", None):
        return flag | {"type": click.Choice(choices)}
    if inspect.FloatType in kinds:
        return flag | {"type": number_or_column if inspect.StrType in kinds else float}
    return flag | {"type": int if inspect.IntType in kinds else str}


def _by_name(listed: bool, _: object, __: object, items: tuple[str, ...] | None) -> object:
    """One value for all, or NAME=VALUE pairs. When `listed`, as in `a=1,2,b=3`, several each."""
    if listed:
        lists: dict[str, list[str]] = {}
        for item in items or ():
            if "=" in item or not lists:
                name, item = name_and_value(item)
            lists.setdefault(name, []).append(item)
        return lists or None
    if items and len(items) == 1 and "=" not in items[0]:
        return number_or_column(items[0])
    pairs = map(name_and_value, items or ())
    return {name: number_or_column(value) for name, value in pairs} or None
