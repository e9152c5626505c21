"""What every fitted forest offers."""

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.estimate import Sample
from grovr.core.files import PathLike
from grovr.core.result import Result
from grovr.data.encoding import UNSEEN, Encoding
from grovr.data.inputs import Rows, as_series
from grovr.forests.options import R_INTEGER_MAX, checked
from grovr.forests.plots import plot_importance
from grovr.forests.safeguards import check_variances
from grovr.forests.saving import save_forest
from grovr.forests.tree import ForestTree
from grovr.io.values import first_rows
from grovr_bridge import Handle, call, hold
from grovr_bridge.calls import OWN_FILES

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

# The user's names for "outcomes", "arms", "classes" or "regressors", in R's order.
type Labels = dict[str, list[Hashable]]

TOO_LITTLE = (
    "For some rows the trees that left them out hold too little to estimate from: too few trees, "
    "rows or clusters, zero weights, or no variation in the treatment. Raise num_trees, keep "
    "sample_fraction at or below 0.5, or use more data."
)


@dataclass(frozen=True, repr=False, eq=False)
class Forest(Result):
    """A grf forest that lives in R, with the columns, rows and labels that it was fitted on.

    It pickles. Used in a `with` block, it frees its memory at the end.
    """

    kind: ClassVar[str]
    grown_by: ClassVar[str] = "grf"  # Where R finds the function that is named as the kind.

    handle: Handle
    encoding: Encoding
    index: pd.Index
    labels: Labels
    seed: int

    @property
    def r(self) -> Any:
        """The R object, as rpy2.robjects wraps it, with its covariates named."""
        return hold("forests.R::with_names", self.handle, self.encoding.feature_names).r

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
        return call("forests.R::field", self.handle, name)

    def free(self) -> None:
        """Give the forest's memory back now. It cannot be used afterwards."""
        self.handle.free()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.free()

    def save(self, path: PathLike) -> None:
        """Write an .rds file that `grovr.load_forest` and R's `readRDS` both read.

        The file holds the training data.
        """
        notes = {"encoding": self.encoding.to_dict(), "labels": self.labels}
        save_forest(path, self.handle, self.encoding.feature_names, self.index, notes)

    def variable_importance(self, *, decay_exponent: float = 2, max_depth: int = 4) -> pd.Series:
        """Each encoded column's share of the splits, with those near the root counting most."""
        importance = self._call("grf::variable_importance", self._trees(), **checked(locals()))
        return pd.Series(importance.ravel(), self.encoding.feature_names, name="importance")

    def split_frequencies(self, *, max_depth: int = 4) -> pd.DataFrame:
        """How often each encoded column is split on at each depth."""
        counts = self._call("grf::split_frequencies", self._trees(), **checked(locals()))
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

    def plot_importance(self, ax: "Axes | None" = None, *, top: int = 20) -> "Axes":
        """Bars for the `top` most important columns."""
        check_number("top", top, 1, whole=True)
        return plot_importance(self.variable_importance(), top, ax)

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
        count = len(self.index)
        if subset is None:
            return np.arange(count)
        values = as_series(subset, "subset")
        if values.dtype.kind == "b":
            chosen = np.flatnonzero(self.rows().complete(subset, "subset").to_numpy(dtype=bool))
        elif isinstance(subset, pd.Index) and subset.isin(self.index).all():
            chosen = self.index.get_indexer_for(subset.unique())
        elif (
            not isinstance(subset, pd.Index)
            and values.dtype.kind in "iu"
            and values.is_unique
            and values.between(0, count - 1).fillna(False).all()
        ):
            chosen = values.to_numpy(dtype=np.int64)
        else:
            raise InputError(
                f"subset must be a boolean mask, distinct positions from 0 to {count - 1:,}, or a "
                "pandas Index of the training rows' labels."
            )
        if not len(chosen):
            raise InputError("subset selects no rows.")
        return chosen

    @classmethod
    def check_covariates(cls, matrix: Floats, encoding: Encoding) -> None:
        """Refuse covariates that this kind cannot take. Most take any, missing or not."""

    def _trees(self) -> Handle:
        """The R object, for the functions that look at its trees."""
        return self.handle

    def _call(self, function: str, /, *arguments: object, **options: object) -> Any:
        """Call R with its generator at the forest's seed. None leaves R's default in place."""
        given: dict[str, Any] = {k: v for k, v in options.items() if v is not None}
        return call(function, *arguments, r_seed=self.seed & R_INTEGER_MAX, **given)

    def _encode(self, newdata: TableLike | None) -> tuple[Floats | None, pd.Index]:
        if newdata is None:
            return None, self.index
        matrix = self.encoding.transform(newdata)
        if not len(matrix):
            raise InputError("The data to predict for have no rows.")
        index, given = Rows.of(newdata).index, self.encoding.match(newdata)
        for column in filter(lambda column: column.levels, self.encoding.columns):
            unseen = column.level_codes(given[column.name]) == UNSEEN
            if unseen.any():
                taken = "missing" if column.kind == "ordered" else "having no indicator set"
                warnings.warn(
                    f"Column {column.name!r} has levels that the forest never saw: "
                    f"{first_rows(given[column.name], unseen)}. They are taken as {taken}.",
                    GrovrWarning,
                    skip_file_prefixes=OWN_FILES,
                )
        return matrix, index

    def _predict(
        self, arguments: dict[str, Any], outputs: pd.Index | None = None, **data: object
    ) -> pd.DataFrame:
        """grf's predictions for a `predict` method's `locals()`.

        With several `outputs` a row, they are the inner level of the columns, so that
        `["predictions"]` is the table that R has under that name.
        """
        options = checked(arguments)
        if options.get("estimate_variance"):
            self._check_variance()
        matrix, index = self._encode(arguments["newdata"])
        if matrix is not None:
            self.check_covariates(matrix, self.encoding)
        function = f"grf::predict.{self.kind}"
        found = self._call(function, self.handle, newdata=matrix, **options, **data)
        parts = {
            name.replace(".", "_"): np.asarray(values)
            for name, values in found.items()
            if values is not None and name != "failure.times"
        }
        if not np.size(parts.get("predictions", ())):
            raise InputError(f"ll_lambda could not be tuned. {TOO_LITTLE}")
        for name in parts.keys() & {"predictions", "variance_estimates"}:
            require_finite(parts[name], name.replace("_", " "), index)
        if "variance_estimates" in parts:
            check_variances(parts["predictions"], parts["variance_estimates"])
        if outputs is None:
            return pd.DataFrame({name: part.ravel() for name, part in parts.items()}, index)
        frames = {name: labelled(part, index, outputs) for name, part in parts.items()}
        table: pd.DataFrame = pd.concat(frames, axis=1)
        return table

    def _out_of_bag(self) -> Floats:
        predictions: Floats = self._call(f"grf::predict.{self.kind}", self.handle)["predictions"]
        return predictions

    def _centred(self, variable: str) -> Floats:
        residuals: Floats = self.field(f"{variable}.orig") - self.field(f"{variable}.hat")
        return residuals

    def _check_variance(self) -> None:
        if self.field("_ci_group_size")[0] < 2:
            raise InputError("estimate_variance needs a forest grown with ci_group_size=2 or more.")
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


def labelled(values: Floats, index: pd.Index, columns: pd.Index) -> pd.DataFrame:
    """An R array as a table. Its last dimension varies slowest."""
    matrix = values.reshape(len(index), -1, order="F")
    return pd.DataFrame(matrix, index=index, columns=columns, copy=False)


def predicted_values(table: TableLike) -> TableLike:
    """The predictions in what a forest's `predict` returned. Any other table stays as it is."""
    parts = {"predictions", "variance_estimates", "debiased_error", "excess_error"}
    given = set(table.columns.get_level_values(0)) if isinstance(table, pd.DataFrame) else set()
    return table["predictions"] if {"predictions"} <= given <= parts else table


def require_finite(values: Floats, what: str, index: pd.Index) -> None:
    faulty = ~np.isfinite(values.reshape(len(index), -1, order="F")).all(axis=1)
    if faulty.any():
        raise InputError(
            f"The {what} are undefined in {faulty.sum():,} of {len(index):,} rows, first in row "
            f"{index[faulty][0]}. {TOO_LITTLE}"
        )
