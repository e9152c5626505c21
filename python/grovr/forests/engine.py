"""Running grf's R functions on native trees.

R still checks the data, grows the nuisance forests, tunes and boosts, by grf's own code. Wherever
that code would call grf's C++, native.R asks here.
"""

import platform
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from grovr.core.errors import InputError
from grovr.forests.bindings import (
    NOTHING,
    STORED,
    Arguments,
    NativeForest,
    NativeSurvivalForest,
    as_matrix,
    growing_from,
    split_matrix,
)
from grovr.forests.memory import forest_bytes, require_memory
from grovr.forests.native import Ranked
from grovr.forests.native.original import original_trees
from grovr.forests.newdata import TOO_LITTLE
from grovr_bridge import Handle, call, hold
from grovr_bridge.callbacks import answering

# Elsewhere, compilers fuse grf's multiplications and additions, which changes the last bits.
SAME_ARITHMETIC = platform.machine().lower() in ("x86_64", "amd64")


def is_native(engine: str, executor: Executor | None) -> bool:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be an Executor or a Dask client; got {executor!r}.")
    if executor is not None and engine == "r":
        raise InputError("R cannot share out a forest's trees. Leave out executor, or engine='r'.")
    return engine == "native" or (engine == "auto" and (SAME_ARITHMETIC or executor is not None))


@dataclass
class NativeTrees:
    """The trees of an R object, by their number in it: one forest, or a boosted forest's steps."""

    forests: dict[int, NativeForest] = field(default_factory=dict)

    def hold(self, function: str, /, *arguments: object, **options: Any) -> Handle:
        """Call native.R's copy of a grf function. Any forest that it grows is a helper."""
        return _Call(dict(self.forests)).run(function, *arguments, **options)

    def grow(
        self, kind: str, executor: Executor | None, progress: bool, /, **options: Any
    ) -> Handle:
        boosted = kind == "boosted_regression_forest"
        kept = "regression" if boosted else kind.removesuffix("_forest")
        growing = _Call({}, kept, boosted, {"executor": executor, "progress": progress})
        handle = growing.run(kind, **options)
        self.forests = {number: growing.forests[number] for number in _numbers(handle)}
        return handle

    def of(self, handle: Handle) -> NativeForest:
        return self.forests[_numbers(handle)[0]]

    def with_errors(self, handle: Handle) -> Handle:
        """The object with just what grf would have stored out of bag."""
        if _is_boosted(handle):  # Boosting needed its steps' errors at once.
            return handle
        forest = self.of(handle)
        fields = forest.errors() if forest.stores_predictions else dict.fromkeys(STORED)
        return hold("native.R::with_fields", handle, fields)

    def whole(self, handle: Handle) -> Handle:
        """The object that grf itself would have returned."""
        if _is_boosted(handle):
            steps = [
                hold("forests.R::boosting_step", handle, i + 1) for i in range(len(self.forests))
            ]
            return hold("native.R::with_fields", handle, {"forests": list(map(self.whole, steps))})
        forest = self.of(handle)
        growing, shape = forest.growing, forest.covariates.ranks.shape
        needed = forest_bytes(
            *shape,
            num_trees=growing.trees,
            sample_fraction=growing.sample_fraction,
            min_node_size=growing.min_node_size,
        )
        remedy = "Save the forest as an .npz file, which is far smaller, or use fewer trees."
        require_memory(needed // 3, "This forest, as R stores it,", remedy)
        parts = [hold("native.R::tree_lists", flat) for flat in original_trees(*forest.problem())]
        return hold("native.R::with_trees", self.with_errors(handle), parts)


def _is_boosted(handle: Handle) -> bool:
    return bool(call("base::inherits", handle, "boosted_regression_forest")[0])


def _numbers(handle: Handle) -> list[int]:
    return list(map(int, call("native.R::native_numbers", handle)))


@dataclass
class _Call:
    """Answers R during one call. Of the forests that it grows, only one kind keeps its trees."""

    forests: dict[int, NativeForest]
    kept: str | None = None
    needs_errors: bool = False
    how: dict[str, Any] = field(default_factory=dict)
    numbers: "count[int]" = field(default_factory=count)
    ranked: dict[int, Ranked] = field(default_factory=dict)

    def run(self, function: str, /, *arguments: object, **options: Any) -> Handle:
        with answering(self._answer) as ask:
            call("native.R::connect", ask)
            return hold(f"native.R::{function}", *arguments, **options)

    def _answer(self, request: list[str], given: Arguments) -> object:
        if request[0].endswith("_train"):
            return self._train(request[0].removesuffix("_train"), given)
        forest = self.forests[int(given["native"][0])]
        if request[0] == "compute_split_frequencies":
            return forest.trees.split_counts(int(given["max_depth"][0]))
        return forest.predict(given)

    def _train(self, kind: str, given: Arguments) -> Arguments:
        matrix, columns = split_matrix(given)
        for role, name in (("outcome", "y_hat"), ("treatment", "w_hat"), ("instrument", "z_hat")):
            if np.isnan(columns.get(role, 0)).any():
                raise InputError(f"{name} is undefined. {TOO_LITTLE}")
        # Within one call, forests with equally many covariates have the same ones.
        if (width := matrix.shape[1]) not in self.ranked:
            self.ranked[width] = Ranked.of(matrix)
        del matrix, given["train_matrix"]
        own = ("num_classes", "num_failures", "prediction_type", "fast_logrank")
        forest = (NativeSurvivalForest if kind == "survival" else NativeForest)(
            kind,
            self.ranked[width],
            columns,
            given["clusters"].astype(np.int32) if len(given["clusters"]) else None,
            growing_from(given),
            {name: int(given[name][0]) for name in own if name in given},
            bool(given["compute_oob_predictions"][0]),
        )
        tuning, number = given["tuning"][0], next(self.numbers)
        needs_errors = tuning or self.needs_errors
        if keep := kind in (self.kept, "survival") and not tuning:
            self.forests[number] = forest
        predictions = forest.grow(keep=keep or needs_errors, **self.how)
        return {
            "_ci_group_size": forest.growing.ci_group_size,
            "_num_variables": width,
            "_num_trees": forest.growing.trees,
            "_native": number,
            "_pv_num_types": len(forest.trees.leaves.in_grf) if keep else 0,
            "predictions": as_matrix(predictions),
            "variance.estimates": NOTHING,
            **forest.errors(put_off=not needs_errors),
        }
