"""The range of every grf option. grf checks few of them, and some wrong values kill the process."""

import secrets
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from grovr.core.arrays import Floats, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, InputTypeError
from grovr.data.inputs import as_series
from grovr.io.values import to_floats

type Rule = Callable[[str, Any], None]

R_INTEGER_MAX = 2**31 - 1
TUNABLE = (
    "sample_fraction",
    "mtry",
    "min_node_size",
    "honesty_fraction",
    "honesty_prune_leaves",
    "alpha",
    "imbalance_penalty",
)


def _whole(low: int, high: int = R_INTEGER_MAX) -> Rule:
    return partial(check_number, low=low, high=high, whole=True)


def _one_of(*choices: str) -> Rule:
    return partial(check_choice, choices=choices)


def _flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputTypeError(f"{name} must be True or False; got {value!r}.")


def _or_none(rule: Rule) -> Rule:
    return lambda name, value: None if value is None else rule(name, value)


_not_negative = partial(check_number, low=0)
_share = partial(check_number, low=0, high=1)

RULES: dict[str, Rule] = {
    "alpha": partial(check_number, low=0, high=0.5),
    "boost_error_reduction": _share,
    "boost_max_steps": _whole(1),
    "boost_predict_steps": _or_none(_whole(1)),
    "boost_steps": _or_none(_whole(1)),
    "boost_trees_tune": _whole(1),
    "by_column": _flag,
    "ci_group_size": _whole(1),
    "compute_oob_predictions": _flag,
    "decay_exponent": _not_negative,
    "enable_ll_split": _flag,
    "equalize_cluster_weights": _flag,
    "estimate_variance": _flag,
    "fast_logrank": _flag,
    "honesty": _flag,
    "honesty_fraction": partial(check_number, low=0, high=1, strict=True),
    "honesty_prune_leaves": _flag,
    "horizon": _not_negative,
    "imbalance_penalty": _not_negative,
    "ll_lambda": _or_none(_not_negative),
    "ll_split_cutoff": _or_none(_whole(0)),
    "ll_split_lambda": _not_negative,
    "ll_split_weight_penalty": _flag,
    "ll_weight_penalty": _flag,
    "max_depth": _whole(1, 1000),
    "method": _one_of("AIPW", "TMLE"),
    "min_node_size": _whole(1),
    "mtry": _or_none(_whole(1)),
    "num_threads": _or_none(_whole(0, 1024)),
    "num_trees": _whole(1),
    "num_trees_for_weights": _whole(2, 100_000),
    "prediction_times": _one_of("curve", "time"),
    "prediction_type": _or_none(_one_of("Kaplan-Meier", "Nelson-Aalen")),
    "reduced_form_weight": _share,
    "regression_splitting": _flag,
    "sample_fraction": _share,
    "stabilize_splits": _flag,
    "target": _one_of("RMST", "survival.probability"),
    "target_sample": _one_of("all", "treated", "control", "overlap"),
    "tune_num_draws": _whole(2, 1_000_000),
    "tune_num_reps": _whole(2, 10_000),
    "tune_num_trees": _whole(1, 100_000),
    "vcov_type": _one_of("HC0", "HC1", "HC2", "HC3"),
}


def checked(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The plain options among a front end's arguments, each within its range."""
    options = {name: value for name, value in arguments.items() if name in RULES}
    for name, value in options.items():
        RULES[name](name, value)
    if "tune_parameters" in arguments:
        options["tune_parameters"] = _tuned(arguments["tune_parameters"])
    group = options.get("ci_group_size", 1)
    if group > 1 and options["sample_fraction"] > 0.5:
        raise InputError(
            f"sample_fraction must be at most 0.5 for variance estimates; got "
            f"{options['sample_fraction']}. Lower it, or set ci_group_size=1."
        )
    counts = ["num_trees", "boost_trees_tune"]
    counts += ["tune_num_trees"] * (options.get("tune_parameters", "none") != "none")
    for name in counts:
        if options.get(name, group) < group:
            raise InputError(
                f"{name} must be at least ci_group_size ({group}); got {options[name]}."
            )
    return options


def _tuned(parameters: Any) -> str | list[str]:
    names = list(parameters) if np.iterable(parameters) and not isinstance(parameters, str) else []
    names = [str(name).replace(".", "_") for name in names or [parameters]]
    if names in (["none"], ["all"]):
        return str(names[0])
    for name in names:
        if name not in TUNABLE:
            raise InputError(
                f"tune_parameters must be 'none', 'all' or names among {', '.join(TUNABLE)}; "
                f"got {parameters!r}."
            )
    return [name.replace("_", ".") for name in names]


def choose_seed(seed: int | None) -> int:
    """The user's seed unchanged, or a fresh one that forked workers cannot share."""
    if seed is None:
        return secrets.randbelow(R_INTEGER_MAX)
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    return int(seed)


def number_list(name: str, values: VectorLike) -> Floats:
    """One or more finite numbers."""
    numbers = to_floats(as_series([values] if np.isscalar(values) else values, name), name)
    if not len(numbers) or not np.isfinite(numbers).all():
        raise InputError(f"{name} must be one or more finite numbers; got {values!r:.80}.")
    return numbers
