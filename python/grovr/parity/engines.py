"""The native forests against grf's, on random awkward cases. There is no tolerance."""

import platform
import warnings
from collections.abc import Sequence

import numpy as np

from grovr.core.errors import InputError, RError, RWarning
from grovr.forests.base import COMPACT_KINDS
from grovr.forests.engine import SAME_ARITHMETIC, NativeTrees
from grovr.parity.awkward import arguments_for
from grovr.parity.result import Check
from grovr_bridge import Handle, call, hold

NATIVE_KINDS = (*COMPACT_KINDS, "survival_forest")
ENGINE_CHECKS = {f"native_{kind}": kind for kind in NATIVE_KINDS}
SEEDS = range(4)

FUSED = (
    "grf's last bits depend on how it was compiled. On Arm, or with flags such as -march=native, "
    "the compiler fuses multiplications and additions, and later trees then differ."
)


def from_both_engines(kind: str, seed: int, most_rows: int = 500) -> dict[str, list[Handle]]:
    """The native engine's and grf's forest, predictions and splits; nothing if both refuse."""
    (arguments, new), trees = arguments_for(kind, seed, most_rows), NativeTrees()
    with warnings.catch_warnings(action="ignore", category=RWarning):
        try:
            theirs = hold(f"grf::{kind}", **arguments)
        except RError:  # A causal survival forest's nuisances can be undefined.
            try:
                trees.grow(kind, None, False, **arguments)
            except (RError, InputError):
                return {}
            raise
        ours = trees.grow(kind, None, False, **arguments)
    pairs, ours = {"forest": [trees.whole(ours), theirs]}, trees.with_errors(ours)
    variance = kind != "survival_forest" and arguments.get("ci_group_size") != 1
    options = {"num_threads": 1} | ({"estimate_variance": True} if variance else {})
    for name, function, given in (
        ("out of bag", f"predict.{kind}", options),
        ("new rows", f"predict.{kind}", options | {"newdata": new}),
        ("splits", "split_frequencies", {"max_depth": 6}),
    ):
        pairs[name] = [
            trees.hold(function, ours, **given),
            hold(f"grf::{function}", theirs, **given),
        ]
    return pairs


def check_engines(names: Sequence[str]) -> tuple[list[Check], list[str]]:
    """The checks, and notes on them. Every number of every tree is compared."""
    checks = []
    for name in names:
        cases = (from_both_engines(ENGINE_CHECKS[name], seed, 300) for seed in SEEDS)
        pairs = [pair for case in cases for pair in case.values()]
        # Awkward cases have undefined and infinite numbers, which must then be so on both sides.
        ours, theirs = (
            np.nan_to_num(call("native.R::numbers", side), nan=1e200, posinf=2e200, neginf=-2e200)
            for side in zip(*pairs, strict=True)
        )
        checks.append(Check.of(name, ours, theirs, 0))
    if all(check.passed for check in checks):
        return checks, []
    advice = "Pass engine='r' for this R's numbers." if SAME_ARITHMETIC else "engine='auto' uses R."
    return checks, [f"The engines differ on this {platform.machine()} machine. {FUSED} {advice}"]


def usual_engine_checks() -> tuple[list[str], list[str]]:
    """Those that must hold on this machine, and a note if that is none."""
    if SAME_ARITHMETIC:
        return list(ENGINE_CHECKS), []
    return [], [f"The native forests were not checked, since engine='auto' uses R here. {FUSED}"]
