"""A study's table as checked arrays."""

import hashlib
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints, TableLike
from grovr.core.errors import InputError
from grovr.core.files import Json, to_json
from grovr.core.levels import TRUTH_WORDS, as_category, distinct_levels, labels_of, level_key
from grovr.data.arms import Arms, known_chances, per_row
from grovr.data.duplicates import refuse_duplicated
from grovr.data.encoding import Encoding
from grovr.data.groups import group_labels
from grovr.data.inputs import Rows, as_frame
from grovr.data.notes import reading_of, sources_of, with_titles
from grovr.data.prices import read_prices
from grovr.data.roles import usable_rows
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Fit
from grovr.io.reading import Reading
from grovr.policy import held_out_rows
from grovr.policy.groups import gap_groups
from grovr.rules.allocation import arm_chances
from grovr.study.columns import resolve_columns
from grovr.study.offered import Offered
from grovr.study.spec import StudySpec, of_outcome


@dataclass(frozen=True, kw_only=True)
class Design:
    """All that the analysis of any outcome needs. Matrices are built when they are first used.

    `fits` holds scores that the caller has already found. `offered` are further candidates for
    NEXIS, and `recipe` stands in the fingerprint for all that went into them.
    """

    spec: StudySpec
    inputs: pd.DataFrame
    left_out: dict[str, int]
    arms: Arms
    reading: Json
    sources: Sequence[Any]
    fits: Mapping[str, Fit] = field(default_factory=dict)
    offered: Offered | None = None
    recipe: str = ""
    fitted: dict[Hashable, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def rule_level(self) -> float:
        """The confidence level of verdicts, which allow for the choice of arm themselves."""
        return 1 - self.spec.alpha / len(self.spec.outcomes)

    @property
    def adjusted_level(self) -> float:
        return 1 - self.spec.alpha / (len(self.spec.outcomes) * (len(self.arms.names) - 1))

    def with_offered(self, names: Collection[str]) -> "Design":
        """These of the offered candidates as columns that a rule may split on."""
        if self.offered is None:
            return self
        added = self.offered.columns(names).set_axis(self.inputs.index)
        titles = {name: title for name, title in self.offered.titles.items() if name in added}
        inputs = with_titles(self.inputs.assign(**added), titles)
        spec = replace(self.spec, policy_covariates=[*self.spec.policy_covariates, *added])
        return replace(self, inputs=inputs, spec=spec)

    def fitting(self, threads: int | None, **sharing: Any) -> Fitting:
        """`sharing` may give an `executor` for the trees, and `on_trees` to count them."""
        spec = self.spec
        options = spec.nuisance, spec.complete_cases, spec.keep_forests
        return Fitting(spec.num_trees, spec.seed, spec.engine, threads, *options, **sharing)

    def column(self, name: str | None) -> pd.Series | None:
        return None if name is None else self.inputs[name]

    def numbers(self, name: str, role: str) -> Floats:
        """NaN where it is missing, with yes and no as 1 and 0."""
        column = self.inputs[name]
        if column.dtype.kind not in "biuf" and not labels_of(column):
            codes, levels = distinct_levels(column)
            truths = [TRUTH_WORDS.get(level_key(level)) for level in levels]
            if None not in truths:
                return np.array([*truths, np.nan], dtype=np.float64)[codes]
        return Rows.of(column).numbers(column, role, allow_missing=True)

    def groups(self, names: Sequence[str]) -> pd.DataFrame:
        return pd.DataFrame({n: group_labels(self.inputs[n]) for n in names}, self.inputs.index)

    @cached_property
    def outcomes(self) -> dict[str, Floats]:
        return {name: self.numbers(name, "Outcome") for name in self.spec.outcomes}

    @cached_property
    def weights(self) -> Floats | None:
        return Rows.of(self.inputs).weights(self.column(self.spec.weight))

    @cached_property
    def clusters(self) -> Ints | None:
        return Rows.of(self.inputs).clusters(self.column(self.spec.cluster))

    @cached_property
    def strata(self) -> Ints | None:
        return Rows.of(self.inputs).clusters(self.column(self.spec.strata), "Stratum")

    @cached_property
    def propensities(self) -> Floats | None:
        given = self.spec.propensity
        return None if given is None else known_chances(self.arms, given, self.inputs)

    @cached_property
    def encoding(self) -> Encoding:
        return Encoding.fit(self.inputs[list(self.spec.covariates)])

    @cached_property
    def policy_encoding(self) -> Encoding:
        names = list(self.spec.policy_covariates)
        if names == list(self.spec.covariates):
            return self.encoding
        return Encoding.fit(self.inputs[names]) if names else Encoding(())

    @cached_property
    def policy_covariates(self) -> Floats:
        if self.policy_encoding == self.encoding:
            return self.cohort.covariates
        return self.policy_encoding.transform(self.inputs)

    @cached_property
    def cohort(self) -> Cohort:
        estimated = self.spec.w_hat
        return Cohort(
            encoding=self.encoding,
            covariates=self.encoding.transform(self.inputs),
            treatment=self.arms.codes,
            arms=self.arms.names,
            weights=self.weights,
            clusters=self.clusters,
            equalize_cluster_weights=self.spec.equalize_cluster_weights,
            propensities=self.propensities,
            strata=self.strata,
            w_hat=None if estimated is None else known_chances(self.arms, estimated, self.inputs),
            fitted=self.fitted,
        )

    @cached_property
    def protected(self) -> pd.DataFrame:
        return self.groups(self.spec.protected)

    @cached_property
    def gap_groups(self) -> Ints | None:
        between = list(self.spec.gap_between)
        return None if self.spec.max_gap is None else gap_groups(self.protected[between])

    @cached_property
    def current(self) -> Floats | None:
        """Each row's chance of each arm today."""
        if (column := self.column(self.spec.current)) is None:
            return None
        codes, levels = distinct_levels(column)
        try:  # In the treatment's own levels.
            arms = np.array([*(self.arms.position(str(level)) for level in levels), -1])[codes]
        except InputError:
            arms = np.array([-1])
        if arms.min() >= 0:
            flags = len(self.arms.names) == 2 and column.dtype.kind in "biuf"
            if flags and column.isin([0, 1]).all() and (column != arms).any():
                raise InputError(
                    f"In {column.name!r}, 1 could mean treated, or the treatment's own level 1, "
                    "which is the control. Give current= as 'treated' and 'control'."
                )
            return np.eye(len(self.arms.names)).take(arms, axis=0)
        return arm_chances(Rows.of(self.inputs), column, "Current", self.arms.names)

    @cached_property
    def prices(self) -> Floats | None:
        """What each arm would cost for each row, in money."""
        if (given := self.spec.price) is None:
            return None
        names = self.arms.names
        if not isinstance(given, Mapping):
            return read_prices(Rows.of(self.inputs), per_row(self.inputs, given, "Price"), names)
        by_arm = {self._priced_arm(arm): price for arm, price in given.items()}
        amounts = {names[a]: per_row(self.inputs, x, "Price") for a, x in by_arm.items() if a >= 0}
        return read_prices(Rows.of(self.inputs), amounts, names)

    def _priced_arm(self, name: str) -> int:
        """One level's price is not that of the arm that it is pooled into."""
        arm, (labels, names) = self.arms.position(name), (self.arms.labels, self.arms.names)
        pooled = arm >= 0 and (self.arms.arm_of_level == arm).sum() > 1
        if pooled and level_key(name) not in map(level_key, (labels[arm], names[arm])):
            raise InputError(
                f"price= names {name!r}, which is only a part of the arm {labels[arm]!r}. Give "
                "that arm one price: the mean for the mixture that people were given."
            )
        return arm

    def costs(self, name: str) -> Floats | None:
        """What each arm would cost for each row, in an outcome's own units."""
        cost, worth = (of_outcome(given, name) for given in (self.spec.cost, self.spec.worth))
        if cost and worth:
            raise InputError(
                f"cost= and worth= each set what treatment costs in {name!r}. Give one."
            )
        if worth and self.prices is not None:
            return self.prices / float(worth)
        treats = np.arange(len(self.arms.names)).clip(max=1.0)
        return np.outer(per_row(self.inputs, cost, "Cost"), treats) if cost else None

    @cached_property
    def training(self) -> Bools:
        """The rows that a rule is learnt on: all of them, unless there is a `test_share`."""
        if self.spec.test_share is None:
            return np.full(len(self), True)
        return ~held_out_rows(self.cohort.sample.clusters, self.spec)

    def fingerprint(self, versions: Json) -> str:
        """Changes with any input, setting or version."""
        encodings = [self.encoding.to_dict(), self.policy_encoding.to_dict()]
        about = [
            self.spec.to_dict(),
            versions,
            encodings,
            self.left_out,
            self.reading,
            self.recipe,
        ]
        digest = hashlib.sha256(to_json(about).encode())
        digest.update(pd.util.hash_pandas_object(self.inputs).to_numpy().tobytes())
        # A labelled column hashes by its labels, so its codes go in too.
        codes = [[label.code for label in labels_of(column)] for _, column in self.inputs.items()]
        digest.update(to_json(codes).encode())
        return digest.hexdigest()[:20]

    def inputs_parquet(self) -> bytes:
        inputs = self.inputs.copy()
        for name, column in self.inputs.items():
            inputs[name] = _storable(column)
        if pd.api.types.is_object_dtype(inputs.index):
            inputs.index = inputs.index.map(str)
        inputs.attrs = {}
        return inputs.to_parquet()


def _storable(column: pd.Series) -> pd.Series:
    """Parquet holds neither a mixture of types nor categories of intervals, so they become text."""
    kind = pd.api.types.infer_dtype(column.astype(object))
    if kind in ("interval", "period") and isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(str)
    return column.astype("str") if kind.startswith("mixed") else column


def lay_out(data: TableLike, spec: StudySpec) -> Design:
    """The rows and columns that the specification uses."""
    frame = as_frame(data, "The data")
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    refuse_duplicated(frame)
    spec = resolve_columns(spec, frame)
    roles = {name: getattr(spec, name) for name in ("treated", "control", "keep", "weight")}
    usable = usable_rows(frame[spec.columns], treatment=spec.treatment, several=True, **roles)
    titles, units = (
        {k: v for k, v in said.items() if k in usable.frame} for said in (spec.labels, spec.units)
    )
    inputs = with_titles(usable.frame, titles=titles, units=units)
    for name in spec.categorical:
        inputs[name] = as_category(inputs[name])
    assert usable.arms is not None
    return Design(
        spec=spec,
        inputs=inputs,
        left_out=usable.left_out,
        arms=usable.arms,
        reading=Reading.from_dict(reading_of(frame)).about(spec.columns).given,
        sources=sources_of(frame),
    )
