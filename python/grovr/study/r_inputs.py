"""The arrays that reproduce.R reads, as raw doubles, under their names in private/."""

import gzip
from typing import Any

import numpy as np

from grovr.core.files import Json
from grovr.effects.propensity import propensities
from grovr.rules.tree import PolicyTree
from grovr.study.design import Design
from grovr.study.literals import storable
from grovr.study.rows import RowData

UNUSED = ("assignment", "predicted", "priority", "recommended", "levels", "means", "forest-")


def input_files(design: Design) -> dict[str, bytes]:
    cohort = design.cohort
    arrays = {
        "treatment": cohort.treatment,
        "covariates": cohort.covariates,
        "weights": cohort.weights,
        "enrolled": cohort.sample.weights,
        "clusters": cohort.units,
        "propensity": cohort.propensities,
        "assigned": propensities(cohort, design.fitting(None)).values,
        "current": design.current,
    }
    names = "".join(f"{storable(name)}\0" for name in cohort.encoding.feature_names)
    return {"r/columns.txt": names.encode()} | {
        f"r/{name}.f64": _doubles(values) for name, values in arrays.items() if values is not None
    }


def outcome_files(design: Design, number: int, figures: Json, rows: RowData) -> dict[str, bytes]:
    arrays = {name: values for name, values in rows.arrays.items() if not name.startswith(UNUSED)}
    # R takes a row for each person, and the orders side by side.
    arrays |= {name: np.hstack(arrays[name]) for name in ("judged", "lottery") if name in arrays}
    if policy := figures["policy"]:
        arrays["steps"] = arrays["steps"].T
        arrays["rule_columns"] = PolicyTree.from_dict(policy["tree"]).encode(design.inputs)
    return {
        f"r/{number}-{name}.f64.gz": gzip.compress(_doubles(values), 1, mtime=0)
        for name, values in arrays.items()
        if values.size
    }


def _doubles(values: Any) -> bytes:
    return bytes(values.astype("<f8").tobytes("F"))
