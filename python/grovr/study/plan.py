"""What a study is about to do: how it understood each column, and the time and memory it needs."""

import math
from itertools import chain

import numba
import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.files import Json
from grovr.core.options import columns_in
from grovr.forests.memory import GB, forest_bytes, require_memory
from grovr.study.checks import cautions
from grovr.study.design import Design

# Core-seconds for one unit of `_forest_work`, fitted to studies of 4,000 to 40,000 rows.
SECONDS_PER_UNIT = 0.7e-8
NUMERIC_ROLES = (
    "weight",
    "propensity",
    "cost",
    "price",
    "event",
    "before",
    "received",
    "y_hat",
    "w_hat",
)
BASE_BYTES = 0.6 * GB


def cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def _columns(design: Design) -> list[tuple[str, str, str]]:
    spec, arms = design.spec, design.arms
    sizes = [
        f"'{label}' ({n:,} rows)"
        for label, n in zip(arms.labels, np.bincount(arms.codes), strict=True)
    ]
    treated = f"{', '.join(sizes[1:])} {'is' if len(sizes) == 2 else 'are'} treated"
    found = [(spec.treatment, "treatment", f"{treated}, {sizes[0]} is control")]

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
    for role, names in (("protected", spec.protected), ("subgroups", spec.subgroups)):
        for name in names:
            found.append(
                (name, role, f"groups {listing(design.groups([name])[name].cat.categories)}")
            )
    for role, ids, codes in (
        ("cluster", spec.cluster, design.clusters),
        ("strata", spec.strata, design.strata),
    ):
        if ids and codes is not None:
            found.append(
                (ids, role, f"{codes.max() + 1:,} {'clusters' if role == 'cluster' else role}")
            )
    if spec.current and design.current is not None:
        found.append(
            (spec.current, "current allocation", f"treats {1 - design.current[:, 0].mean():.0%}")
        )
    numeric = {role: columns_in(getattr(spec, role)) for role in NUMERIC_ROLES}
    numeric |= {role: [*chain(*getattr(spec, role).values())] for role in ("scores", "predicted")}
    for role, names in numeric.items():
        found += [(n, role, spread(design.numbers(n, role))) for n in names if n in design.inputs]
    return list(dict.fromkeys(found))


def data_summary(design: Design) -> Json:
    """Counts and roles. A column's extremes are single people's values, so they stay out."""
    rows, sizes, arms = len(design), np.bincount(design.arms.codes), design.arms
    kinds = {c.name: c.kind for e in (design.encoding, design.policy_encoding) for c in e.columns}
    return {
        "rows_read": rows + sum(design.left_out.values()),
        "rows_used": rows,
        "left_out": design.left_out,
        "treated": rows - sizes[0],
        "control": sizes[0],
        "arm_rows": dict(zip(arms.names, sizes, strict=True)),
        "clusters": None if design.clusters is None else design.clusters.max() + 1,
        "strata": None if design.strata is None else design.strata.max() + 1,
        "test_rows": rows if design.spec.test_share is None else (~design.training).sum(),
        "arms": dict(zip(arms.names, arms.labels, strict=True)),
        "columns": [
            {"column": name, "role": role, "understood": _shareable(design, name, role, kinds)}
            for name, role, _ in _columns(design)
        ],
    }


def _shareable(design: Design, name: str, role: str, kinds: Json) -> str:
    column = design.inputs[name]
    grouped = role in ("treatment", "cluster", "strata", "protected", "subgroups")
    kind = "category" if grouped else kinds.get(name, "number")
    if kind in ("category", "ordered"):
        values = design.groups([name])[name] if role in ("protected", "subgroups") else column
        kind = f"{kind} with {values.nunique():,} levels"
    missing = int(column.isna().sum())
    return kind + (f"; {missing:,} missing" if missing else "")


def describe_columns(design: Design) -> str:
    columns = _columns(design)
    names, roles = (max(len(row[part]) for row in columns) for part in (0, 1))
    left_out = "".join(f"; {n:,} left out: {why}" for why, n in design.left_out.items())
    lines = [f"  {name:<{min(names, 32)}}  {role:<{roles}}  {how}" for name, role, how in columns]
    return "\n".join([f"{len(design):,} rows{left_out}", *lines, *cautions(design)])


def _forest_work(rows: int, features: int, trees: int) -> float:
    tried = min(math.ceil(math.sqrt(features) + 20), features)
    return trees * rows * math.log2(rows) * (tried + 10)


def _peak_bytes(design: Design) -> int:
    rows = len(design)
    return forest_bytes(rows, len(design.encoding.features), num_trees=design.spec.num_trees)


def plan(design: Design) -> Json:
    """The columns, with rough seconds (if no outcome gets a rule, and if all do) and bytes."""
    features, trees = len(design.encoding.features), design.spec.num_trees
    work = sum(_forest_work(len(design), features, trees) for _ in design.outcomes)
    seconds = work * SECONDS_PER_UNIT / cores()
    return {
        "spec": design.spec.to_dict(),
        "columns": [
            dict(zip(("column", "role", "understood"), row, strict=True))
            for row in _columns(design)
        ],
        "rows": len(design),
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
