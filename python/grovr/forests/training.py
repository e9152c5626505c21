"""From a front end's arguments to a grown forest: the steps that all twelve share."""

import math
import re
import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arms import control_position, match_arms
from grovr.core.arrays import Floats
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import GrovrWarning, InputError, RError
from grovr.core.levels import level_name
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows, as_frame, has_column_names
from grovr.display.progress import progress
from grovr.forests.base import Forest, Labels
from grovr.forests.engine import NativeTrees, is_native
from grovr.forests.memory import forest_bytes, native_bytes, require_memory
from grovr.forests.newdata import TOO_LITTLE, predicted_values
from grovr.forests.options import R_INTEGER_MAX, checked, choose_seed
from grovr.forests.safeguards import (
    equal_draws_suffice,
    equalising_weights,
    is_binary,
    weight_factor,
)
from grovr_bridge import Handle, call, hold
from grovr_bridge.calls import OWN_FILES, Writer

# Rows times trees. A smaller forest is grown before anyone would look for a progress bar.
LONG_FIT = 2_000_000


class Training:
    """The arguments of one front end, given as its `locals()`, checked and aligned to X."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self.given = dict(arguments)
        for name in self.given.keys() & {"y_hat", "w_hat", "z_hat"}:
            self.given[name] = predicted_values(self.given[name])
        self.options = checked(self.given)
        engine = self.given.get("engine", "r")
        check_choice("engine", engine, ("auto", "r", "native"))
        self.native = NativeTrees() if is_native(engine, self.given.get("executor")) else None
        self.seed = choose_seed(self.given["seed"])
        self.rows = Rows.of(self.given["X"])
        if isinstance(self.given.get("Y"), pd.Series | pd.DataFrame):
            # An array has no index, so its rows are taken to be in the order of Y's.
            self.rows.align_frame(self.given["Y"], "Y")
        self.encoding = Encoding.fit(self.given["X"])
        self.weights = self.rows.weights(self.given.get("sample_weights"), "sample_weights")
        self.clusters = self.rows.clusters(self.given["clusters"], "clusters")
        self.labels: Labels = {}
        self._check_sampling()

    def _check_sampling(self) -> None:
        options, clusters = self.options, self.clusters
        if options["equalize_cluster_weights"] and clusters is None:
            raise InputError("equalize_cluster_weights needs clusters.")
        if options["equalize_cluster_weights"] and self.weights is not None:
            raise InputError("Give sample_weights or equalize_cluster_weights, not both.")
        unit = "rows" if clusters is None else "clusters"
        count = len(self.rows) if clusters is None else int(clusters.max()) + 1
        drawn = int(count * options["sample_fraction"])
        splitting = drawn * options["honesty_fraction"]
        size = len(self.rows) / count
        # An honest tree needs some of its draw to place splits, and the rest to fill leaves.
        honest = splitting * size >= 1 and (drawn - math.ceil(splitting)) * size >= 2
        if drawn < 2 or (options["honesty"] and not honest):
            raise InputError(
                f"Too few {unit} for a forest: of {count:,}, each tree would draw {drawn:,} "
                f"(sample_fraction={options['sample_fraction']}) and has to divide them between "
                f"splits and leaves (honesty_fraction={options['honesty_fraction']}). "
                f"Use more {unit}, or fractions nearer 0.5."
            )

    def numbers(self, name: str) -> Floats:
        return self.rows.numbers(self.given[name], name)

    def matrix(self, name: str, role: str) -> Floats:
        """One or more columns of numbers. Their labels are kept under `role`."""
        matrix, labels = self.rows.matrix(self.given[name], name)
        named = (
            has_column_names(self.given[name]) and getattr(self.given[name], "name", 0) is not None
        )
        self.labels[role] = labels if named else [f"{name}{i + 1}" for i in range(len(labels))]
        return matrix

    def treatment(self) -> Floats:
        """W as 0 and 1, or as it is when it holds more than two numbers."""
        given = self.given
        treatment = self.rows.treatment(
            given["W"], treated=given["treated"], control=given["control"], allow_continuous=True
        )
        if is_binary(treatment):
            self._check_weight_in_each(treatment, ["control", "treated"])
        return treatment

    def factor(self, name: str, role: str, first: object = None) -> Handle:
        """Levels in sorted order, or a categorical's own, with the level `first` moved ahead."""
        codes, uniques = pd.factorize(self.rows.complete(self.given[name], name), sort=True)
        levels = list(uniques.tolist())
        if not 2 <= len(levels) <= len(codes) / 2:
            raise InputError(
                f"{name} must hold two or more {role}, each with several rows; it has "
                f"{len(levels):,} distinct values in {len(codes):,} rows."
            )
        if first is not None:
            at = control_position(levels, first)
            codes = np.where(codes == at, 0, codes + (codes < at))
            levels.insert(0, levels.pop(at))
        self._check_weight_in_each(codes, levels)
        self.labels[role] = levels
        return hold("forests.R::as_factor", codes, list(map(level_name, levels)))

    def _check_weight_in_each(self, codes: Any, levels: list[Hashable]) -> None:
        if self.weights is not None:
            totals = np.bincount(codes.astype(int), self.weights)
            if not totals.all():
                raise InputError(
                    f"sample_weights is zero in every {levels[totals.argmin()]!r} row."
                )

    def expectation(self, name: str, of: Floats | None = None) -> Floats | float | None:
        """A supplied nuisance estimate: one number, or one a row. Of 0s and 1s, a probability."""
        given = self.given[name]
        if given is None:
            return None
        probability = of is not None and is_binary(of)
        if np.isscalar(given):
            check_number(name, given, *((0, 1) if probability else ()), strict=True)
            return float(self.given[name])
        values = self.numbers(name)
        if probability and (values.min() < 0 or values.max() > 1):
            raise InputError(
                f"{name} must hold probabilities, but runs from {values.min():.3g} to "
                f"{values.max():.3g}."
            )
        return values

    def expectations(self, name: str, role: str) -> Floats | None:
        """A supplied nuisance estimate with a column, or one number, for each label of `role`.

        Columns are matched by name when they carry those labels, and otherwise by position.
        """
        given, labels = self.given[name], self.labels[role]
        if given is None:
            return None
        if isinstance(given, Mapping) and all(map(np.isscalar, given.values())):
            given = pd.Series(given)
        given = [given] if np.isscalar(given) else given
        if as_frame(given, name).shape == (len(labels), 1):
            constants = pd.DataFrame(given).T
            matrix, columns = Rows.of(constants).matrix(constants, name)
            matrix, named = matrix.repeat(len(self.rows), axis=0), has_column_names(given)
        else:
            (matrix, columns), named = self.rows.matrix(given, name), has_column_names(given)
        if len(columns) != len(labels):
            raise InputError(f"{name} needs a column for each of {labels}; it has {len(columns)}.")
        return matrix[:, order] if named and (order := match_arms(columns, labels)) else matrix

    def grow[F: Forest](self, kind: type[F], *, reserve: int = 0, **data: object) -> F:
        """Call grf. `reserve` is memory, in bytes, that this kind needs beyond its trees."""
        self._check_memory(kind, reserve)
        matrix = self.encoding.transform(self.given["X"])
        kind.check_covariates(matrix, self.encoding)
        weighting = self._weighting(data)
        arguments = {**self.options, **data, **weighting}
        arguments |= {"X": matrix, "clusters": self.clusters, "seed": self.seed}
        try:
            with self._progress(kind) as output:
                arguments = {name: value for name, value in arguments.items() if value is not None}
                # Tuning draws its candidates from R's generator.
                arguments |= {"r_seed": self.seed & R_INTEGER_MAX, "r_output": output}
                if self.native is None:
                    handle = hold(f"{kind.grown_by}::{kind.kind}", **arguments)
                else:
                    how = self.given.get("executor"), self.given["progress"]
                    handle = self.native.grow(kind.kind, *how, **arguments)
        except RError as error:
            # The inputs have none, so these come from a forest that grf grew along the way.
            if re.search("at least one NA|missing value where|NAs are not allowed", str(error)):
                raise InputError(f"A preliminary estimate is undefined. {TOO_LITTLE}") from error
            if "singular" in str(error):
                raise InputError("The covariates are collinear. Raise ll_split_lambda.") from error
            raise
        if undefined := call("forests.R::undefined_nuisances", handle):
            raise InputError(f"{undefined[0].lower().replace('.', '_')} is undefined. {TOO_LITTLE}")
        if weighting["sample_weights"] is not self.weights:
            equalise = self.options["equalize_cluster_weights"]
            handle = hold("forests.R::with_weights", handle, self.weights, equalise)
        native = self.native if self._has_native_trees(kind) else None
        return kind(handle, self.encoding, self.rows.index, self.labels, self.seed, native)

    def _has_native_trees(self, kind: type[Forest]) -> bool:
        """A multi-arm forest has only its nuisances from the native engine."""
        return self.native is not None and kind.kind != "multi_arm_causal_forest"

    def _weighting(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """The weights to grow with: the user's, or others of the same meaning that grf can use."""
        weights, clusters, factor = self.weights, self.clusters, 1.0
        if "arms" in self.labels:
            factor = weight_factor(weights, None, len(self.labels["arms"]) - 1)
        elif "W" in data:
            treatments = np.column_stack([data[name] for name in "WZ" if name in data])
            factor = weight_factor(weights, treatments, len(self.labels.get("regressors", "W")))
        if self.options["equalize_cluster_weights"] and clusters is not None:
            if not equal_draws_suffice(clusters):
                self._report_small_cluster(int(np.bincount(clusters).min()))
            elif factor == 1:
                return {"sample_weights": None}
            weights = equalising_weights(clusters)
        if factor != 1:
            weights = factor * (np.ones(len(self.rows)) if weights is None else weights)
        return {"sample_weights": weights, "equalize_cluster_weights": False}

    def _report_small_cluster(self, size: int) -> None:
        cause = (
            f"With equalize_cluster_weights, grf draws only {size:,} from each cluster, the number "
            "of rows in the smallest, and its trees then have too few to split."
        )
        if "sample_weights" not in self.given:
            raise InputError(f"{cause} Leave out, or pool, the smallest clusters.")
        message = f"{cause} This forest draws every row, and equalises the clusters by weights."
        warnings.warn(message, GrovrWarning, skip_file_prefixes=OWN_FILES)

    def _check_memory(self, kind: type[Forest], reserve: int) -> None:
        options, rows, features = self.options, len(self.rows), len(self.encoding.features)
        steps = options.get("boost_steps") or options.get("boost_max_steps", 1)
        estimate = partial(native_bytes, threads=options["num_threads"])
        needed = (estimate if self._has_native_trees(kind) else forest_bytes)(
            rows,
            features,
            # A finished step of boosting keeps about a quarter of its peak.
            num_trees=options["num_trees"] * (steps + 3) // 4,
            sample_fraction=options["sample_fraction"],
            min_node_size=options["min_node_size"],
            leaf_values=sum(map(len, self.labels.values())),
        )
        require_memory(
            needed + reserve,
            f"A forest of {options['num_trees']:,} trees on {rows:,} rows and {features:,} columns",
            "Lower num_trees or sample_fraction, raise min_node_size, or use fewer rows"
            + (" or a coarser grid of failure_times." if reserve else "."),
        )

    @contextmanager
    def _progress(self, kind: type[Forest]) -> Iterator[Writer | None]:
        """Turn grf's own progress bars into ours."""
        tuning = self.options.get("tune_parameters", "none") != "none"
        long = tuning or len(self.rows) * self.options["num_trees"] >= LONG_FIT
        # The native engine shows its own.
        if not (long and self.given["progress"]) or self._has_native_trees(kind):
            yield None
            return
        with progress(f"Growing the {kind.kind.replace('_', ' ')}") as advance:

            def report(text: str) -> None:
                if bar := re.search(r"(\w+)(?: \[(.*?)\])?: *(\d+%)", text):
                    advance(" ".join(filter(None, bar.groups())))

            yield report
