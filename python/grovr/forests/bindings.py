"""The native engine behind the arguments and results of grf's C++ functions."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.forests.native import Growing, Ranked, Trees
from grovr.forests.native.curves import survival_curves
from grovr.forests.native.fitting import fit
from grovr.forests.native.forest import Leaves, Tally
from grovr.forests.native.kinds import Sample
from grovr.forests.native.ranked import ranks_among
from grovr.forests.native.records import Record
from grovr.forests.native.workspace import Problem

type Arguments = dict[str, Any]  # By the names that grf's C++ gives them. A number is an array.

NOTHING = np.zeros((0, 0))
ERRORS = ("debiased.error", "excess.error")
STORED = ("predictions", "variance.estimates", *ERRORS)
_ROLES = ("outcome", "treatment", "instrument", "censor")
_RATIO = ("causal_survival_numerator", "causal_survival_denominator")
_WHOLE = ("seed", "num_trees", "mtry", "min_node_size", "ci_group_size")


def split_matrix(given: Arguments) -> tuple[Floats, dict[str, Floats]]:
    """grf's one matrix, as the covariates and the columns that follow them."""
    roles = [*_ROLES, *_RATIO, *["sample_weight"] * bool(given["use_sample_weights"][0])]
    places = {role: int(given[f"{role}_index"][0]) for role in roles if f"{role}_index" in given}
    matrix = given["train_matrix"]
    return matrix[:, : min(places.values())], {r: matrix[:, at].copy() for r, at in places.items()}


def growing_from(given: Arguments) -> Growing:
    options: Arguments = {"ci_group_size": 1}
    for name in given.keys() & {option.name for option in fields(Growing)}:
        options[name] = int(given[name][0]) if name in _WHOLE else given[name].item()
    sizes = np.bincount(given["clusters"].astype(np.int64), minlength=1)
    options["honesty_prune_leaves"] = bool(options["honesty_prune_leaves"])
    return Growing(
        **options,
        equalize_cluster_weights=bool(given["samples_per_cluster"][0] < sizes.max()),
        threads=int(given["num_threads"][0]),
    )


@dataclass
class NativeForest:
    """One forest: what it was grown from and, once it has been, its trees and out-of-bag sums."""

    kind: str
    covariates: Ranked
    columns: dict[str, Floats]
    clusters: Ints | None
    growing: Growing
    settings: dict[str, int]  # Those that only one kind has.
    stores_predictions: bool
    trees: Trees = field(init=False)
    totals: Floats = field(init=False)
    _errors: tuple[Floats, Floats] | None = None

    def problem(self) -> tuple[Problem, Leaves]:
        given = self.columns
        sample = Sample(self.covariates, self.growing, given.get("sample_weight"), self.clusters)
        if self.kind in ("causal", "instrumental"):
            return sample.instrumental(
                given["outcome"], given["treatment"], given.get("instrument")
            )
        if self.kind == "causal_survival":
            top, bottom = (given[role] for role in _RATIO)
            return sample.ratio(top, bottom, given["treatment"], given["censor"])
        if self.kind == "probability":
            return sample.probability(given["outcome"], self.settings["num_classes"])
        if self.kind == "survival":
            fast = bool(self.settings["fast_logrank"])
            return sample.survival(given["outcome"], given["censor"], fast=fast)
        return sample.regression(given["outcome"])

    def grow(self, *, keep: bool, **how: Any) -> Floats:
        """The out-of-bag predictions. `how` holds what must not be pickled with the forest."""
        grown = fit(*replace(self, growing=replace(self.growing, **how)).problem(), keep=keep)
        if grown.trees is not None:
            self.trees, self.totals = grown.trees, grown.tally.totals
        return grown.predictions

    def _out_of_bag(self) -> Tally:
        return Tally(self.covariates.ranks, self.totals, out_of_bag=True)

    def errors(self, *, put_off: bool = False) -> dict[str, Floats]:
        """They take a second pass through the trees, which is put off until someone asks."""
        if put_off or self.kind not in ("regression", "causal", "instrumental"):
            return dict.fromkeys(ERRORS, np.full((len(self.covariates), 1), np.nan))
        if self._errors is None:
            given, sampling = self.columns, self.problem()[0].sampling
            z, threads = given.get("instrument", given.get("treatment")), self.growing.threads
            self._errors = self.trees.errors(
                self._out_of_bag(), sampling, given["outcome"], z, threads
            )
        return dict(zip(ERRORS, map(as_matrix, self._errors), strict=True))

    def predict(self, given: Arguments) -> dict[str, Floats]:
        trees, threads = self.trees, int(given["num_threads"][0])
        result = dict.fromkeys(STORED, NOTHING)
        if "test_matrix" in given:
            bagged = None
            tally = trees.tally(ranks_among(trees.levels, given["test_matrix"]), None, threads)
        else:
            bagged, tally = self.problem()[0].sampling, self._out_of_bag()
            result |= self.errors()
        result["predictions"] = as_matrix(trees.leaves.estimates(tally.totals))
        if given.get("estimate_variance", [False])[0]:
            result["variance.estimates"] = as_matrix(trees.variances(tally, bagged, threads))
        return result


class NativeSurvivalForest(NativeForest):
    """Its predictions are not means of its leaves, but curves through their training rows."""

    def grow(self, *, keep: bool, **how: Any) -> Floats:
        super().grow(keep=True, **how)
        if not self.stores_predictions:
            return NOTHING
        return self._curves(
            self.covariates.ranks, self.columns, self.settings, self.growing.threads
        )

    def predict(self, given: Arguments) -> dict[str, Floats]:
        matrix, columns = split_matrix(given)
        ranks = ranks_among(self.trees.levels, given.get("test_matrix", matrix))
        settings = {name: int(given[name][0]) for name in ("num_failures", "prediction_type")}
        threads, new = int(given["num_threads"][0]), "test_matrix" in given
        return {"predictions": self._curves(ranks, columns, settings, threads, new=new)}

    def errors(self, *, put_off: bool = False) -> dict[str, Floats]:
        return dict.fromkeys(ERRORS, NOTHING)

    def _curves(
        self,
        ranks: Ints,
        columns: dict[str, Floats],
        settings: dict[str, int],
        threads: int | None,
        *,
        new: bool = False,
    ) -> Floats:
        outcomes = Record(
            times=columns["outcome"].astype(np.int32),
            events=columns["censor"].astype(np.int32),
            weights=columns.get("sample_weight", np.ones(len(self.covariates))),
            last=settings["num_failures"],
            nelson_aalen=settings["prediction_type"],
        )
        training = self.trees, self.problem()[0].sampling, self.covariates.ranks
        return survival_curves(*training, ranks, outcomes, out_of_bag=not new, threads=threads)


def as_matrix(values: Floats) -> Floats:
    return values if values.ndim == 2 else values[:, None]
