"""The options that describe a forest, and --plot, which several commands share."""

import functools
import json
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.options import COMMA_LIST, Command, Read, name_and_value, number_or_column
from grovr.core.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from grovr.commands.model import Model
    from grovr.data.arms import ByArm

KINDS = (
    *("causal", "multi_arm_causal", "causal_survival", "instrumental", "lm", "regression"),
    *("multi_regression", "ll_regression", "boosted_regression", "probability", "quantile"),
    "survival",
)
LOWER = click.option("--lower-is-better", is_flag=True, help="Treatment should reduce the outcome.")
FIGURES = (".png", ".pdf", ".svg")


def _settings(_: object, __: object, items: tuple[str, ...]) -> dict[str, Any]:
    settings = {}
    for name, text in map(name_and_value, items):
        try:
            value = json.loads(text.lower() if text.lower() in ("true", "false") else text)
        except ValueError:
            value = text
        settings[name.lower().replace(".", "_").replace("-", "_")] = value
    return settings


def by_arm(text: str) -> "ByArm":
    """The `type=` of an option that takes a number or a column, or ARM=VALUE for each arm."""
    if "=" not in text:
        return number_or_column(text)
    pairs = list(map(name_and_value, COMMA_LIST.convert(text, None, None)))
    if len(dict(pairs)) < len(pairs):
        raise click.BadParameter(f"{text!r} names an arm twice.")
    return {arm: number_or_column(value) for arm, value in pairs}


# Type, metavar and help.
MODEL_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "outcome": (COMMA_LIST, "COL", "The outcome, or the time to an event."),
    "covariates": (COMMA_LIST, "COLS", "Pre-treatment columns, by name or 'pattern*'."),
    "treatment": (COMMA_LIST, "COL", "Who was treated in these data."),
    "treated": (
        str,
        "LEVEL",
        "The treated level, unless 1, true or yes; B,C for two arms; B+C pools.",
    ),
    "control": (str, "LEVEL", "The untreated level. Alone, it makes every other an arm."),
    "instrument": (str, "COL", "An instrument for the treatment."),
    "event": (str, "COL", "1 where the time is an event's, and 0 where it is censored."),
    "horizon": (float, "T", "The time up to which an effect on survival is measured."),
    "kind": (click.Choice(KINDS), "KIND", f"{', '.join(KINDS)}.  [default: by the columns given]"),
    "cluster": (str, "COL", "Ids of the units sampled or assigned together."),
    "weight": (str, "COL", "Sample weights."),
    "propensity": (
        by_arm,
        "P|COL",
        "The known chance of treatment; or equal, or ARM=P,… for each arm.",
    ),
    "num_trees": (int, "N", "Trees in each forest.  [default: grf's, mostly 2000]"),
    "seed": (int, "S", "[default: 1]"),
    "engine": (
        click.Choice(["auto", "r", "native"]),
        None,
        "Who grows the trees. Both give the same numbers.  [default: auto]",
    ),
}
# For the commands that fit scores as a study does.
SCORE_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "strata": (str, "COL", "Blocks or pairs that treatment was randomised within."),
    "before": (str, "COL", "The outcome's earlier value. Effects are then on its change."),
    "nuisance": (
        click.Choice(["blend", "grf"]),
        None,
        "'grf' adjusts by grf's forests alone, without ridge and boosting.  [default: blend]",
    ),
    "complete_cases": (bool, None, "Effects only for those whose outcome is known."),
}


def model_options(*names: str) -> Callable[[Command], Command]:
    """Add these of `MODEL_OPTIONS` and `SCORE_OPTIONS`, and pass the command `model`, a `Model`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(*args: Any, **params: Any) -> Any:
            from grovr.commands.model import Model

            given = {field.name: params.pop(field.name, None) for field in fields(Model)}
            model = Model(**{name: value for name, value in given.items() if value is not None})
            return command(*args, model=model, **params)

        for name in reversed(names):
            kind, metavar, text = (MODEL_OPTIONS | SCORE_OPTIONS)[name]
            form = {"is_flag": True} if kind is bool else {"type": kind, "metavar": metavar}
            click.option(f"--{name.replace('_', '-')}", help=text, **form)(run)
        return run

    return decorate


def describes_forest(*more: str) -> Callable[[Command], Command]:
    """Add every option of a forest, and `more`."""
    settings = click.option(
        "--set",
        "settings",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_settings,
        help="Any other option of the forest: min_node_size=10, quantiles=[0.25,0.75].",
    )
    dose = click.option("--continuous", is_flag=True, help="The treatment is a dose, not arms.")
    return lambda command: model_options(*MODEL_OPTIONS, *more)(dose(settings(command)))


def read_for(
    model: "Model", read: Read, data: str, *more: str | None, ids: tuple[str, ...] = ()
) -> "pd.DataFrame":
    """The columns of a file that the model uses, with `more` columns and `ids` alongside."""
    if not (model.outcome and model.covariates):
        raise click.UsageError("Give --outcome and --covariates.")
    text_columns = [model.cluster, *ids]
    return read(data, columns=[*model.names, *more], text_columns=text_columns)


def _figure(_: object, __: object, path: str | None) -> str | None:
    if path is not None and Path(path).suffix.lower() not in FIGURES:
        raise click.BadParameter(f"The name must end in one of {', '.join(FIGURES)}.")
    return path


PLOT = click.option(
    "--plot",
    type=click.Path(dir_okay=False),
    callback=_figure,
    help="Also draw it, to a .png, .pdf or .svg file.",
)


def save_plot(result: Any, path: str | None) -> None:
    if path is None:
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4.4), layout="constrained")
    result.plot(figure.subplots())
    with write_atomically(path) as partial:
        figure.savefig(partial, dpi=200)
    click.echo(f"Drew {path}", err=True)
