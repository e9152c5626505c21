"""What every fitted forest offers."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.files import PathLike
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.forests.compact import CompactForest
from grovr.forests.engine import NativeTrees
from grovr.forests.newdata import (
    NEEDS_GROUPS,
    TOO_LITTLE,
    encode_new,
    importance_table,
    labelled,
    prediction_table,
)
from grovr.forests.options import R_INTEGER_MAX, checked
from grovr.forests.plots import plot_importance
from grovr.forests.saving import save_forest
from grovr.forests.subsets import positions_of
from grovr.forests.tree import ForestTree
from grovr_bridge import Handle, call, hold

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

# The user's names for "outcomes", "arms", "classes" or "regressors", in R's order.
type Labels = dict[str, list[Hashable]]

TREE_FIELDS = (
    *("_root_nodes", "_child_nodes", "_leaf_samples", "_split_vars", "_split_values"),
    *("_drawn_samples", "_send_missing_left", "_pv_values"),
)
COMPACT_KINDS = tuple(
    f"{name}_forest"
    for name in ("regression", "causal", "instrumental", "probability", "causal_survival")
)
# native.R has copies of these, which reach native trees and grow any helper forests natively.
WITH_NATIVE_TREES = tuple(
    f"grf::{name}" for name in ("predict.", "get_scores.", "variable_importance", "split_freq")
)


@dataclass(frozen=True, repr=False, eq=False)
class Forest(Result):
    """A grf forest, with the columns, rows and labels that it was fitted on.

    `handle` is its R object. If the trees are `native`, that object lacks them until `r` or `save`
    needs them. It pickles. Used in a `with` block, it frees its memory at the end.
    """

    kind: ClassVar[str]
    grown_by: ClassVar[str] = "grf"  # Where R finds the function that is named as the kind.

    handle: Handle
    encoding: Encoding
    index: pd.Index
    labels: Labels
    seed: int
    native: NativeTrees | None = None

    @property
    def engine(self) -> str:
        """What grew the trees: "native" or "r"."""
        return "r" if self.native is None else "native"

    @property
    def r(self) -> Any:
        """The R object, as rpy2.robjects wraps it, with its covariates named."""
        return hold("forests.R::with_names", self._whole(), self.encoding.feature_names).r

    @property
    def num_trees(self) -> int:
        return int(self.field("_num_trees")[0])

    @property
    def clusters(self) -> Ints | None:
        """Each row's cluster as a code 0, 1, …, or None."""
        codes = self.field("clusters")
        return codes.astype(np.int64) if len(codes) else None

    @property
    def observation_weights(self) -> pd.Series:
        """Each row's weight in an average: its sample weight, 1/size of an equalised cluster, or 1.

        Scores carry no weights, so pass these on wherever scores are averaged or searched.
        """
        weights, clusters = self.field("sample.weights"), self.clusters
        if weights is None and clusters is not None and self.field("equalize.cluster.weights")[0]:
            weights = 1 / np.bincount(clusters)[clusters]
        return pd.Series(1.0 if weights is None else weights, self.index, name="weight")

    @cached_property
    def sample(self) -> Sample:
        """The training rows' weights and clusters."""
        return Sample.of(len(self.index), self.observation_weights.to_numpy(), self.clusters)

    @property
    def parameters(self) -> dict[str, float]:
        """The tunable parameters as they were used, after any tuning."""
        used = self.field("tunable.params") or {}
        return {name.replace(".", "_"): float(value[0]) for name, value in used.items()}

    def field(self, name: str) -> Any:
        """A copy of one element of the R object, such as "Y.orig", or None if it has none."""
        handle = self.handle
        if name in TREE_FIELDS:
            handle = self._whole()
        elif name.endswith(".error") and self.native is not None:
            handle = self.native.with_errors(handle)
        return call("forests.R::field", handle, name)

    def free(self) -> None:
        """Give the forest's memory back now. It cannot be used afterwards."""
        vars(self).pop("_rebuilt", None)
        if self.native is not None:
            self.native.forests = {}
        self.handle.free()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_rebuilt"}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def save(self, path: PathLike) -> None:
        """Write an .rds file that `grovr.load_forest` and R's `readRDS` both read.

        It holds the training data. An .npz file holds the far smaller `compact()` form instead.
        """
        suffix = Path(path).suffix.lower()
        if suffix == ".npz":
            return self.compact().save(path)
        if suffix != ".rds":
            raise InputError(f"A forest is saved as an .rds file, or a compact .npz; got '{path}'.")
        notes = {"encoding": self.encoding.to_dict(), "labels": self.labels}
        return save_forest(path, self._whole(), self.encoding.feature_names, self.index, notes)

    def compact(self) -> CompactForest:
        """The splits and leaf means alone, which predict for new rows without R."""
        if self.native is None or self.kind not in COMPACT_KINDS:
            raise InputError(
                "Only a regression, causal, instrumental, probability or causal survival forest "
                "that has just been grown by the native engine has a compact form. Save this "
                f"{self.kind} as an .rds file."
            )
        classes: list[object] = list(self.labels.get("classes", ()))
        trees = self.native.of(self.handle).trees
        return CompactForest(self.kind, trees, self.encoding, classes or None)

    def variable_importance(
        self, *, decay_exponent: float = 2, max_depth: int = 4, by_column: bool = False
    ) -> pd.Series:
        """Each encoded column's share of the splits, with those near the root counting most.

        With `by_column`, a category's indicators are added up under its own name.
        """
        options = checked(locals())
        del options["by_column"]
        shares = self._call("grf::variable_importance", self._single(), **options)
        return importance_table(shares, self.encoding, by_column=by_column)

    def split_frequencies(self, *, max_depth: int = 4) -> pd.DataFrame:
        """How often each encoded column is split on at each depth."""
        counts = self._call("grf::split_frequencies", self._single(), **checked(locals()))
        depths = pd.RangeIndex(1, max_depth + 1, name="depth")
        return pd.DataFrame(counts.astype(np.int64), depths, self.encoding.feature_names)

    def get_forest_weights(
        self, newdata: TableLike | None = None, *, num_threads: int | None = None
    ) -> "csr_array":
        """The weight of each training row (column) in the estimate for each new row.

        Without `newdata` the weights are out-of-bag.
        """
        from scipy.sparse import csc_array

        options = checked(locals())
        matrix, index = self._encode(newdata)
        parts = self._call("forests.R::forest_weights", self._trees(), matrix, **options)
        return csc_array(tuple(parts), shape=(len(index), len(self.index))).tocsr()

    def get_tree(self, index: int) -> ForestTree:
        """One tree of the forest, counted from 0."""
        trees = self._trees()
        check_number("index", index, 0, self.num_trees - 1, whole=True)
        return ForestTree(hold("grf::get_tree", trees, index + 1), self.encoding)

    def plot_importance(
        self, ax: "Axes | None" = None, *, top: int = 20, by_column: bool = True
    ) -> "Axes":
        """Bars for the `top` most important columns or, without `by_column`, indicators."""
        check_number("top", top, 1, whole=True)
        return plot_importance(self.variable_importance(by_column=by_column), top, ax)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The importance plot."""
        return self.plot_importance(ax)

    def to_frame(self) -> pd.DataFrame:
        """Variable importance, largest first."""
        if self.handle.freed:
            return pd.DataFrame()
        return self.variable_importance().sort_values(ascending=False, kind="stable").to_frame()

    def _heading(self) -> str:
        trees = "freed" if self.handle.freed else f"{self.num_trees:,} trees"
        return f"{self.kind}: {trees}, {len(self.index):,} rows, seed {self.seed}"

    def rows(self) -> Rows:
        """The training rows, to align further arguments to."""
        return Rows(self.index, labelled=True)

    def positions(self, subset: VectorLike | None) -> Ints:
        """The sorted positions of a subset: a boolean mask, positions from 0, or a pandas Index."""
        return np.sort(self.positions_as_given(subset))

    def positions_as_given(self, subset: VectorLike | None) -> Ints:
        """The positions of a subset, in its own order."""
        return positions_of(subset, self.rows())

    @classmethod
    def check_covariates(cls, matrix: Floats, encoding: Encoding) -> None:
        """Refuse covariates that this kind cannot take. Most take any, missing or not."""

    def _single(self) -> Handle:
        """The R object, for the functions that take one forest and not a sum of them."""
        return self.handle

    def _trees(self) -> Handle:
        """The R object, for the functions that look at its trees."""
        self._single()
        return self._whole()

    def _whole(self) -> Handle:
        return self.handle if self.native is None or self.handle.freed else self._rebuilt

    @cached_property
    def _rebuilt(self) -> Handle:
        assert self.native is not None
        return self.native.whole(self.handle)

    def _call(self, function: str, /, *arguments: object, **options: object) -> Any:
        """Call R with its generator at the forest's seed. None leaves R's default in place."""
        given: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
        given["r_seed"] = self.seed & R_INTEGER_MAX
        if self.native is not None and function.startswith(WITH_NATIVE_TREES):
            return call("base::identity", self.native.hold(function[5:], *arguments, **given))
        return call(function, *arguments, **given)

    def _encode(self, newdata: TableLike | None) -> tuple[Floats | None, pd.Index]:
        if newdata is None:
            return None, self.index
        return encode_new(self.encoding, newdata)

    def _predict(
        self, arguments: dict[str, Any], outputs: pd.Index | None = None, **data: object
    ) -> pd.DataFrame:
        """grf's predictions for a `predict` method's `locals()`."""
        options = checked(arguments)
        if options.get("estimate_variance"):
            self._check_variance()
        corrected = data.get("linear_correction_variables") is not None
        compact = self.native is not None and self.kind in COMPACT_KINDS and not corrected
        if compact and arguments["newdata"] is not None:
            wanted = {name: arguments[name] for name in ("num_threads", "estimate_variance")}
            return self.compact().predict(arguments["newdata"], **wanted)
        matrix, index = self._encode(arguments["newdata"])
        if matrix is not None:
            self.check_covariates(matrix, self.encoding)
        function, handle = f"grf::predict.{self.kind}", self.handle
        if corrected:
            handle = self._whole()
        elif matrix is None and self.native is not None:
            handle = self.native.with_errors(handle)
        found = self._call(function, handle, newdata=matrix, **options, **data)
        parts = {
            name.replace(".", "_"): np.asarray(values)
            for name, values in found.items()
            if values is not None and name != "failure.times"
        }
        if not np.size(parts.get("predictions", ())):
            raise InputError(f"ll_lambda could not be tuned. {TOO_LITTLE}")
        return prediction_table(parts, index, outputs)

    def _out_of_bag(self) -> Floats:
        predictions: Floats = self._call(f"grf::predict.{self.kind}", self.handle)["predictions"]
        return predictions

    def _centred(self, variable: str) -> Floats:
        residuals: Floats = self.field(f"{variable}.orig") - self.field(f"{variable}.hat")
        return residuals

    def _check_variance(self) -> None:
        if self.field("_ci_group_size")[0] < 2:
            raise InputError(NEEDS_GROUPS)
        if len(self.labels.get("outcomes", ())) > 1:
            raise InputError("grf estimates variances for one outcome only. Fit each on its own.")

    def _per_outcome(self, labels: Sequence[Hashable], name: str) -> pd.Index:
        """Columns for `labels`, under each outcome when there are several."""
        outcomes = self.labels["outcomes"]
        if len(outcomes) == 1:
            return pd.Index(labels, name=name)
        return pd.MultiIndex.from_product([outcomes, list(labels)], names=["outcome", name])

    def _series(self, field: str) -> pd.Series:
        return pd.Series(self.field(field), self.index, name=field.lower().replace(".", "_"))

    def _table(self, field: str, role: str) -> pd.DataFrame:
        return labelled(self.field(field), self.index, pd.Index(self.labels[role]))


class VarianceForest(Forest):
    """A forest whose predictions can come with their variances."""

    def predict(
        self,
        newdata: TableLike | None = None,
        *,
        num_threads: int | None = None,
        estimate_variance: bool = False,
    ) -> pd.DataFrame:
        """The "predictions" for `newdata` or out-of-bag, by contrast or class if it has them."""
        return self._predict(locals(), self._outputs())

    def _outputs(self) -> pd.Index | None:
        return None
