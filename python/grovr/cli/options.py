"""Options that several commands share: how files are read, and where a table goes."""

import csv
import functools
import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, get_args

import click

from grovr.core.files import PathLike, refuse_to_overwrite, to_json
from grovr.io.reading import Reading

if TYPE_CHECKING:
    import pandas as pd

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
READING_OPTIONS = [field.name for field in fields(Reading)]


@dataclass(frozen=True)
class Read:
    """Reads a file with the user's options. `given` holds only those that they typed."""

    given: dict[str, Any]

    @property
    def reading(self) -> Reading:
        return Reading(**self.given)

    def __call__(
        self,
        path: PathLike,
        *,
        columns: Iterable[str | None] | None = None,
        text_columns: Iterable[str | None] = (),
        **defaults: Any,
    ) -> "pd.DataFrame":
        """See `read_table`. The index holds the file's row numbers, for messages."""
        from grovr.data.read import read_table

        if out := click.get_current_context().params.get("out"):
            refuse_to_overwrite(out, path)
        options = defaults | self.given
        return read_table(
            path, columns=columns, text_columns=text_columns, file_rows=True, **options
        )


def reads_tables(command: Command) -> Command:
    """Add the reading options, and pass the command `read`, a `Read`."""

    @functools.wraps(command)
    def run(*args: Any, **params: Any) -> Any:
        options = {name: params.pop(name) for name in READING_OPTIONS}
        given = {name: value for name, value in options.items() if value is not None}
        return command(*args, read=Read(given), **params)

    # click lists options in reverse, so these go in first to be shown after the command's own.
    own = run.__dict__.pop("__click_params__", [])
    for field in reversed(fields(Reading)):
        text, metavar = get_args(field.type)[1]
        kind = COMMA_LIST if field.default == () else int if metavar == "N" else str
        flag = f"--{field.name.replace('_', '-')}"
        click.option(flag, type=kind, metavar=metavar or "CHAR", help=text)(run)
    run.__dict__["__click_params__"] += own
    return run


@dataclass(frozen=True)
class Emit:
    """Sends a table to `out`, or to stdout: aligned in a terminal and as CSV in a pipe."""

    out: str | None
    as_json: bool

    def __call__(self, frame: "pd.DataFrame", *, separator: str | None = None) -> None:
        from grovr.io.write import csv_blocks, records, with_index, write_table

        if self.out is not None:
            write_table(frame, self.out, separator=separator)
            click.echo(f"Wrote {len(frame):,} row{'s' * (len(frame) != 1)} to {self.out}", err=True)
        if self.as_json:
            click.echo(to_json(records(frame)))
        elif self.out is None and sys.stdout.isatty():
            click.echo(with_index(frame).to_string(index=False, max_rows=40, na_rep=""))
            if len(frame) > 40:
                click.echo(f"{len(frame):,} rows. Use --out FILE for them all.", err=True)
        elif self.out is None:
            for block in csv_blocks(frame, separator or ","):
                click.echo(block, nl=False)


def emits_table(command: Command) -> Command:
    """Add --out and --json, and pass the command `emit`, an `Emit`."""

    @click.option("--out", type=click.Path(dir_okay=False), help="Write the table to this file.")
    @click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
    @functools.wraps(command)
    def run(*args: Any, out: str | None, as_json: bool, **params: Any) -> Any:
        if out is not None:  # Refuse before the work, not after it.
            from grovr.io.write import table_format

            refuse_to_overwrite(
                out, *(p for p in params.values() if isinstance(p, str | os.PathLike))
            )
            table_format(out)
        return command(*args, emit=Emit(out, as_json), **params)

    return run
