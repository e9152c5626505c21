"""A study's table as checked arrays. Every fault in the input is found here, before any forest."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, TableLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.files import Json, to_json
from grovr.core.levels import (
    TRUTH_WORDS,
    as_category,
    distinct_levels,
    labels_of,
    level_key,
)
from grovr.data.encoding import Encoding
from grovr.data.groups import group_labels
from grovr.data.inputs import Rows, as_frame
from grovr.data.roles import usable_rows
from grovr.effects.cohort import Cohort
from grovr.effects.summary import FEW_CLUSTERS
from grovr.fairness.allocation import chances
from grovr.io.values import first_rows
from grovr.policy.groups import SMALLEST_GROUP, gap_groups
from grovr.policy.learn import held_out_rows
from grovr.study.columns import resolve_columns
from grovr.study.spec import StudySpec

FEWEST_ROWS_IN_ARM, FEWEST_CLUSTERS_IN_ARM = 10, 4


@dataclass(frozen=True, kw_only=True)
class Design(Cohort):
    """All that the analysis of any outcome needs. Outcomes are NaN where they are missing."""

    spec: StudySpec
    inputs: pd.DataFrame
    left_out: dict[str, int]
    policy_encoding: Encoding
    policy_covariates: Floats
    outcomes: dict[str, Floats]
    costs: dict[str, Floats]
    current: Floats | None
    protected: pd.DataFrame
    test: Bools

    @property
    def propensity(self) -> Floats | None:
        return None if self.propensities is None else self.propensities[:, 1]

    def observed(self, outcome: str) -> Bools:
        return ~np.isnan(self.outcomes[outcome])

    def fingerprint(self, versions: Json) -> str:
        """Changes with any input, setting or version."""
        encodings = [self.encoding.to_dict(), self.policy_encoding.to_dict()]
        digest = hashlib.sha256(to_json([self.spec.to_dict(), versions, encodings]).encode())
        digest.update(to_json(self.left_out).encode())
        digest.update(pd.util.hash_pandas_object(self.inputs).to_numpy().tobytes())
        # A labelled column hashes by its labels, so its numbers go in too.
        numbers = [self.covariates, self.policy_covariates, self.treatment, self.weights]
        for array in (*numbers, self.clusters, *self.outcomes.values(), *self.costs.values()):
            digest.update(b"" if array is None else array.tobytes())
        return digest.hexdigest()[:20]

    def inputs_parquet(self) -> bytes:
        inputs = self.inputs.copy()
        for name, column in self.inputs.items():
            inputs[name] = _storable(column)
        if pd.api.types.is_object_dtype(inputs.index):
            inputs.index = inputs.index.map(str)
        inputs.attrs = {}
        return inputs.to_parquet()

    @property
    def warnings(self) -> list[str]:
        found, everyone = [], self.sample
        mass = np.bincount(everyone.clusters, everyone.weights / everyone.weights.sum())
        if self.clusters is not None and (count := self.clusters.max() + 1) < FEW_CLUSTERS:
            found.append(f"There are only {count} clusters, so intervals may be too narrow.")
        elif self.weights is not None and (worth := round(1 / (mass**2).sum())) < FEW_CLUSTERS:
            units = "rows" if self.clusters is None else "clusters"
            found.append(
                f"With these weights the data are worth only {worth} equal {units}, so intervals "
                "may be too narrow."
            )
        if self.spec.max_gap is not None:
            outside = (gap_groups(self.protected[list(self.spec.gap_between)]) < 0).sum()
            if outside:
                found.append(
                    f"The cap on the gap leaves out {outside:,} rows in groups of fewer than "
                    f"{SMALLEST_GROUP}."
                )
        return found


def _storable(column: pd.Series) -> pd.Series:
    """Parquet holds neither a mixture of types nor categories of intervals, so they become text."""
    kind = pd.api.types.infer_dtype(column.astype(object))
    if kind in ("interval", "period") and isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.rename_categories(str)
    return column.astype("str") if kind.startswith("mixed") else column


def prepare(data: TableLike, spec: StudySpec) -> Design:
    frame = as_frame(data, "The data")
    frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    spec = resolve_columns(spec, frame)
    roles = {name: getattr(spec, name) for name in ("treated", "control", "keep", "weight")}
    usable = usable_rows(frame[spec.columns], treatment=spec.treatment, **roles)
    inputs, treatment, left_out = usable.frame, usable.treatment, usable.left_out
    for name in set(spec.categorical) & set(inputs):
        inputs[name] = as_category(inputs[name])
    rows = Rows.of(inputs)

    def column(name: str | None) -> pd.Series | None:
        return None if name is None else inputs[name]

    def per_row(given: float | str, role: str) -> Floats:
        if isinstance(given, str):
            return rows.numbers(inputs[given], role)
        return np.broadcast_to(float(given), len(rows))

    def encode(names: list[str]) -> tuple[Encoding, Floats]:
        if not names:
            return Encoding(()), np.empty((len(rows), 0))
        encoding = Encoding.fit(inputs[names])
        matrix = encoding.transform(inputs[names])
        for feature, infinite in zip(encoding.features, np.isinf(matrix).T, strict=True):
            if infinite.any():
                rows.numbers(inputs[feature.column.name], "Covariate", allow_missing=True)
        return encoding, matrix

    clusters = rows.clusters(column(spec.cluster))
    propensity = None if spec.propensity is None else per_row(spec.propensity, "Propensity")
    if propensity is not None and (faulty := (propensity <= 0) | (propensity >= 1)).any():
        raise InputError(
            f"Propensity column {spec.propensity!r} must lie strictly between 0 and 1, but has "
            f"{first_rows(inputs[spec.propensity], faulty)}. Leave out rows with no choice of arm."
        )
    adjusted = encode(list(spec.covariates))
    same = spec.policy_covariates == spec.covariates
    policy_encoding, policy_covariates = adjusted if same else encode(list(spec.policy_covariates))
    design = Design(
        encoding=adjusted[0],
        covariates=adjusted[1],
        spec=spec,
        inputs=inputs,
        left_out=left_out,
        policy_encoding=policy_encoding,
        policy_covariates=policy_covariates,
        equalize_cluster_weights=spec.equalize_cluster_weights,
        treatment=treatment.astype(np.intp),
        outcomes={name: _outcome(rows, inputs[name]) for name in spec.outcomes},
        costs={name: per_row(spec.cost_of(name), "Cost") for name in spec.outcomes},
        weights=rows.weights(column(spec.weight)),
        clusters=clusters,
        propensities=None if propensity is None else np.column_stack([1 - propensity, propensity]),
        current=None if spec.current is None else chances(rows, column(spec.current), "Current"),
        protected=pd.DataFrame({n: group_labels(inputs[n]) for n in spec.protected}, inputs.index),
        test=held_out_rows(Sample.of(len(rows), None, clusters).clusters, spec),
    )
    for name in spec.outcomes:
        _check_outcome(design, name)
    _check_against_treatment(design)
    _check_caps(design)
    return design


def _outcome(rows: Rows, column: pd.Series) -> Floats:
    """Numbers, or yes and no as 1 and 0."""
    if column.dtype.kind not in "biuf" and not labels_of(column):
        codes, levels = distinct_levels(column)
        truths = [TRUTH_WORDS.get(level_key(level)) for level in levels]
        if None not in truths:
            return np.array([*truths, np.nan], dtype=np.float64)[codes]
    return rows.numbers(column, "Outcome", allow_missing=True)


def _check_outcome(design: Design, name: str) -> None:
    observed = design.observed(name)
    for arm, word in enumerate(("control", "treated")):
        in_arm = observed & (design.treatment == arm)
        if (count := in_arm.sum()) < FEWEST_ROWS_IN_ARM:
            raise InputError(
                f"Outcome column {name!r} has a value in {count} {word} rows, and needs at least "
                f"{FEWEST_ROWS_IN_ARM} in each arm."
            )
        if (count := len(np.unique(design.sample.take(in_arm).clusters))) < FEWEST_CLUSTERS_IN_ARM:
            raise InputError(
                f"The {word} rows with outcome {name!r} lie in {count} of the clusters in column "
                f"{design.spec.cluster!r}. Each arm needs at least {FEWEST_CLUSTERS_IN_ARM}."
            )
    values = design.outcomes[name][observed]
    if values.min() == values.max():
        raise InputError(f"Outcome column {name!r} is {values[0]:g} in every row. Leave it out.")
    if not 1e-100 < np.abs(values).max() < 1e100:
        raise InputError(f"Outcome column {name!r} reaches {np.abs(values).max():g}. Rescale it.")


def _check_against_treatment(design: Design) -> None:
    """The scores depend on who was treated, so a cost or an allocation must not."""
    spec, treated = design.spec, design.treatment == 1
    for name, cost in design.costs.items():
        if cost[treated].any() and not cost[~treated].any():
            raise InputError(
                f"Cost column {spec.cost_of(name)!r} is zero in every control row. Give what "
                "treating each row would cost, and not what was spent on it."
            )
    if design.current is not None and (design.current == design.treatment).all():
        raise InputError(
            f"{spec.current!r} is the treatment, on which the scores depend. Leave out `current`: "
            "the audit then compares with the observed practice through the propensity."
        )


def _check_caps(design: Design) -> None:
    spec = design.spec
    if spec.engine == "r" and (spec.max_share is not None or spec.max_gap is not None):
        raise InputError("policytree cannot cap a share or a gap. Use the auto or native engine.")
    if spec.max_gap is not None:
        groups = gap_groups(design.protected[list(spec.gap_between)])
        if len(np.unique(groups[groups >= 0])) < 2:
            raise InputError(
                f"max_gap needs two groups of {SMALLEST_GROUP} or more rows in "
                f"{listing(spec.gap_between)}."
            )
