"""The `grovr` command: its subcommands, and how errors become exit codes."""

import importlib
import warnings
from typing import Any

import click

from grovr.cli.flags import in_shell
from grovr.core.errors import GrovrError, InputError, InputTypeError

# Command → the module of this package that defines it under the same name.
COMMANDS = {
    "setup": "setup",
    "doctor": "setup",
    "demo": "study",
    "study": "study",
    "report": "report",
    "apply": "rule",
    "explain": "rule",
    "evaluate": "evaluate",
    "audit": "audit",
    "plan": "plan",
    "forest": "forest",
    "ate": "forest",
    "rate": "ranking",
    "qini": "ranking",
    "tree": "tree",
    "evalue": "evalue",
    "nexis": "nexis",
    "represent": "represent",
    "parity": "parity",
}
FAILED, WRONG_INPUT, INTERRUPTED = 1, 2, 130


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"grovr.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        def tell(kind: str, message: object) -> None:
            flags = _flags(self.get_command(ctx, ctx.invoked_subcommand or ""))
            click.echo(f"{kind}: {in_shell(str(message), flags)}", err=True)

        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: tell("Warning", message)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` closes the pipe.
        except (GrovrError, OSError) as error:
            tell("Error", error)
            ctx.exit(WRONG_INPUT if isinstance(error, InputError | InputTypeError) else FAILED)
        except MemoryError as error:
            tell("Error", f"Memory ran out. Use fewer rows, columns or levels. {error}")
            ctx.exit(FAILED)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)


def _flags(command: click.Command | None) -> set[str]:
    own = {flag for option in getattr(command, "params", ()) for flag in option.opts}
    return own.union(*map(_flags, getattr(command, "commands", {}).values()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="grovr")
def main() -> None:
    """Does a programme work, for whom, and by what rule should it be allocated?

    Start with `grovr demo`, then `grovr study --help`.
    """
