"""`grovr evalue`."""

from collections.abc import Callable
from typing import Any

import click

from grovr.cli.models import PLOT, save_plot
from grovr.cli.options import Command, Emit, emits_table


@click.group()
def evalue() -> None:
    """How strong would unmeasured confounding have to be to explain an effect away?

    `point` is the E-value of the estimate, and `limit` that of the nearer confidence limit.

    \b
    Example:
      grovr evalue rr 10.73 8.02 14.36 --plot bias.png
    """


def _measure(
    name: str,
    summary: str,
    example: str,
    numbers: tuple[str, ...],
    *options: Callable[[Command], Command],
    required: int = 1,
) -> None:
    """Add the command for one effect measure, whose `numbers` and options go to its function."""

    @PLOT
    @emits_table
    def run(emit: Emit, plot: str | None, **given: Any) -> None:
        from grovr.evalue import measures

        if given.get("rare", False) is None:
            raise click.UsageError("Say whether the outcome is --rare (under 15%) or --common.")
        function = getattr(measures, "or_" if name == "or" else name)
        found = function(**{key: value for key, value in given.items() if value is not None})
        emit(found.to_frame().reset_index(drop=True))
        save_plot(found, plot)

    click.option("--true", type=float, help="Move it to this, in place of no effect.")(run)
    for option in options:
        option(run)
    for position, number in reversed(list(enumerate(numbers))):
        click.argument(number, type=float, required=position < required)(run)
    evalue.command(
        name,
        help=f"{summary}\n\n\b\nExample:\n  grovr evalue {name} {example}",
        context_settings={"ignore_unknown_options": True},  # So that -0.5 is a number.
    )(run)


RATIO = ("est", "lo", "hi")
RARE = click.option(
    "--rare/--common", default=None, help="Whether under about 15% have the outcome. Required."
)

_measure(
    "rr",
    "A risk ratio, with its confidence limits.",
    "10.73 8.02 14.36",
    RATIO,
    click.option("--engine", type=click.Choice(["r", "native"]), help="'native' needs no R."),
)
_measure("or", "An odds ratio, with its confidence limits.", "3.9 1.8 8.7 --rare", RATIO, RARE)
_measure(
    "hr", "A hazard ratio, with its confidence limits.", "0.56 0.46 0.69 --common", RATIO, RARE
)
_measure(
    "rd",
    "A risk difference, from counts with and without the outcome: exposed, then unexposed.",
    "397 78557 51 108778",
    ("n11", "n10", "n01", "n00"),
    click.option("--grid", type=float, help="The step of the limit's search.  [default: 0.0001]"),
    click.option("--alpha", type=float, help="One less the confidence level.  [default: 0.05]"),
    required=4,
)
_measure("md", "A mean difference in SDs, with its standard error.", "0.5 0.25", ("est", "se"))
_measure(
    "ols",
    "A regression coefficient, with its standard error. --true is in SDs.",
    "52.4 5.2 --sd 125",
    ("est", "se"),
    click.option("--delta", type=float, help="The contrast in the exposure.  [default: 1]"),
    click.option("--sd", type=float, required=True, help="The outcome's standard deviation."),
)
