"""Options that several commands share: how files are read, and where a table goes."""

import functools
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.declared import (
    COMMA_LIST,
    Command,
    declared_options,
    name_and_value,
    number_or_column,
)
from grovr.core.files import PathLike, refuse_to_overwrite, to_json
from grovr.io.reading import Reading

if TYPE_CHECKING:
    import pandas as pd

__all__ = [
    "COMMA_LIST",
    "READING_OPTIONS",
    "Command",
    "Emit",
    "Read",
    "emits_table",
    "name_and_value",
    "number_or_column",
    "reads_tables",
]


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
        reading = Reading.from_dict(defaults).updated(self.given)
        return read_table(
            path, columns=columns, text_columns=text_columns, file_rows=True, reading=reading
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
    declared_options(Reading)(run)
    run.__dict__["__click_params__"] += own
    return run


@dataclass(frozen=True)
class Emit:
    """Sends a table to `out`, or to stdout: aligned in a terminal and as CSV in a pipe."""

    out: str | None
    as_json: bool

    def __call__(
        self, frame: "pd.DataFrame", *, separator: str | None = None, private: bool = False
    ) -> None:
        from grovr.io.write import csv_blocks, records, with_index, write_table

        if self.out is not None:
            write_table(frame, self.out, separator=separator, private=private)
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
