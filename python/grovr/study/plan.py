"""What a study is about to do, and how it understood each column."""

from itertools import chain

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.options import columns_in
from grovr.study.checks import cautions
from grovr.study.design import Design
from grovr.study.effort import BASE_BYTES, peak_bytes, seconds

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
    rows = f"{missing:,}" if missing >= FEWEST_PUBLISHED else "a few"
    return kind + (f"; {rows} missing" if missing else "")


def describe_columns(design: Design) -> str:
    columns = _columns(design)
    names, roles = (max(len(row[part]) for row in columns) for part in (0, 1))
    left_out = "".join(f"; {n:,} left out: {why}" for why, n in design.left_out.items())
    lines = [f"  {name:<{min(names, 32)}}  {role:<{roles}}  {how}" for name, role, how in columns]
    return "\n".join([f"{len(design):,} rows{left_out}", *lines, *cautions(design)])


def plan(design: Design) -> Json:
    """The columns, with the rough seconds and bytes that the study needs."""
    return {
        "spec": design.spec.to_dict(),
        "columns": [
            dict(zip(("column", "role", "understood"), row, strict=True))
            for row in _columns(design)
        ],
        "rows": len(design),
        "left_out": design.left_out,
        "seconds": seconds(design),
        "memory_bytes": int(BASE_BYTES + peak_bytes(design)),
    }
