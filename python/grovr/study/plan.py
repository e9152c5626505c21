"""What a study is about to do: how it understood each column, and the time and memory it needs."""

import math

import numba
import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.files import Json
from grovr.core.levels import level_name
from grovr.forests.memory import GB, forest_bytes, require_memory
from grovr.study.design import Design

# Core-seconds for one unit of `_forest_work`, fitted to studies of 4,000 to 40,000 rows.
SECONDS_PER_UNIT = 0.7e-8
BASE_BYTES = 0.6 * GB


def cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def _arms(design: Design) -> dict[str, str]:
    column = design.inputs[design.spec.treatment]
    return {
        arm: level_name(column.iloc[int(np.argmax(design.treatment == code))])
        for code, arm in enumerate(("control", "treated"))
    }


def _columns(design: Design) -> list[tuple[str, str, str]]:
    spec, arms, rows = design.spec, _arms(design), len(design.treatment)
    treated = int(design.treatment.sum())
    split = f"'{arms['treated']}' is treated ({treated:,} rows), '{arms['control']}' is control"
    found = [(spec.treatment, "treatment", f"{split} ({rows - treated:,})")]

    def spread(values: Floats) -> str:
        missing, known = int(np.isnan(values).sum()), values[~np.isnan(values)]
        kind = "two values," if len(np.unique(known)) == 2 else "numbers from"
        limits = f"{known.min():g} {'and' if kind.endswith(',') else 'to'} {known.max():g}"
        return f"{kind} {limits}" + (f"; {missing:,} missing" if missing else "")

    for name, values in design.outcomes.items():
        better = "lower" if name in spec.lower_is_better else "higher"
        found.append((name, "outcome", f"{spread(values)}; {better} is better"))
    described = pd.concat(
        e.describe(design.inputs) for e in (design.encoding, design.policy_encoding)
    )
    for label, row in described[~described.index.duplicated()].iterrows():
        name = str(label)
        role = "covariate" if name in spec.covariates else "rule only"
        role += "" if name in spec.policy_covariates else ", not split on"
        missing = f"; {row['missing']:,} missing" if row["missing"] else ""
        found.append((name, role, f"{row['understood']}{missing}"))
    for name in spec.protected:
        found.append(
            (name, "protected", f"groups {listing(design.protected[name].cat.categories)}")
        )
    if spec.cluster and design.clusters is not None:
        found.append((spec.cluster, "cluster", f"{design.clusters.max() + 1:,} clusters"))
    costs = [(spec.cost_of(name), "cost", design.costs[name]) for name in spec.outcomes]
    for column, role, numbers in [
        (spec.weight, "weight", design.weights),
        (spec.propensity, "propensity", design.propensity),
        (spec.current, "current allocation", design.current),
        *costs,
    ]:
        if isinstance(column, str) and numbers is not None:
            found.append((column, role, spread(numbers)))
    return list(dict.fromkeys(found))


def data_summary(design: Design) -> Json:
    """Counts and roles. A column's extremes are single people's values, so they stay out."""
    rows, treated = len(design.treatment), int(design.treatment.sum())
    kinds = {c.name: c.kind for e in (design.encoding, design.policy_encoding) for c in e.columns}
    return {
        "rows_read": rows + sum(design.left_out.values()),
        "rows_used": rows,
        "left_out": design.left_out,
        "treated": treated,
        "control": rows - treated,
        "clusters": None if design.clusters is None else design.clusters.max() + 1,
        "test_rows": design.test.sum(),
        "arms": _arms(design),
        "columns": [
            {"column": name, "role": role, "understood": _shareable(design, name, role, kinds)}
            for name, role, _ in _columns(design)
        ],
    }


def _shareable(design: Design, name: str, role: str, kinds: Json) -> str:
    column = design.inputs[name]
    grouped = role in ("treatment", "cluster", "protected")
    kind = "category" if grouped else kinds.get(name, "number")
    if kind in ("category", "ordered"):
        values = design.protected[name] if role == "protected" else column
        kind = f"{kind} with {values.nunique():,} levels"
    missing = int(column.isna().sum())
    return kind + (f"; {missing:,} missing" if missing else "")


def describe_columns(design: Design) -> str:
    columns = _columns(design)
    names, roles = (max(len(row[part]) for row in columns) for part in (0, 1))
    left_out = "".join(f"; {n:,} left out: {why}" for why, n in design.left_out.items())
    lines = [f"  {name:<{min(names, 32)}}  {role:<{roles}}  {how}" for name, role, how in columns]
    return "\n".join([f"{len(design.treatment):,} rows{left_out}", *lines, *design.warnings])


def _forest_work(rows: int, features: int, trees: int) -> float:
    tried = min(math.ceil(math.sqrt(features) + 20), features)
    return trees * rows * math.log2(rows) * (tried + 10)


def _peak_bytes(design: Design) -> int:
    rows = max(int(design.observed(name).sum()) for name in design.outcomes)
    return forest_bytes(rows, design.covariates.shape[1], num_trees=design.spec.num_trees)


def plan(design: Design) -> Json:
    """The columns, with rough seconds (if no outcome gets a rule, and if all do) and bytes."""
    features, trees = design.covariates.shape[1], design.spec.num_trees
    work = sum(
        _forest_work(int(design.observed(n).sum()), features, trees) for n in design.outcomes
    )
    seconds = work * SECONDS_PER_UNIT / cores()
    return {
        "spec": design.spec.to_dict(),
        "columns": [
            dict(zip(("column", "role", "understood"), row, strict=True))
            for row in _columns(design)
        ],
        "rows": len(design.treatment),
        "left_out": design.left_out,
        "seconds": [round(5 + seconds), round(5 + 1.35 * seconds + 3 * len(design.outcomes))],
        "memory_bytes": int(BASE_BYTES + _peak_bytes(design)),
    }


def describe_effort(design: Design) -> str:
    planned = plan(design)
    low, high = planned["seconds"]
    span = (
        f"{low} to {high} seconds" if high < 180 else f"{low / 60:.0f} to {high / 60:.0f} minutes"
    )
    return (
        f"Roughly {span} on {cores()} cores, depending on how many outcomes get a rule, and "
        f"{planned['memory_bytes'] / GB:.1f} GB of memory. Nothing was fitted."
    )


def refuse_past_memory(design: Design) -> None:
    require_memory(_peak_bytes(design), "This study's largest forest", "Lower num_trees.")
