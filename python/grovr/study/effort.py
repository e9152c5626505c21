"""The time and memory that a study needs, roughly, before anything is fitted."""

import numba

from grovr.forests.effort import forest_seconds
from grovr.forests.memory import GB, forest_bytes, native_bytes, require_memory
from grovr.study.design import Design

# Fitted to studies of 1,000 to 200,000 rows and 10 to 400 columns. The seconds are a processor's.
START_SECONDS, BLEND_SECONDS_PER_CELL = 4.0, 1.3e-6
RULE_SECONDS, RULE_SECONDS_PER_ROW, RULE_SECONDS_PER_CELL = 0.6, 7e-5, 5e-6
BASE_BYTES, BYTES_PER_CELL, BYTES_PER_SCORE, KEPT_BYTES_PER_SCORE = 0.6 * GB, 40, 1200, 150
SAMPLED_ROWS = 2000


def cores() -> int:
    """The cores that this process may use, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


def seconds(design: Design) -> list[int]:
    """The least and the most. Outcomes that get no rule skip most of its work."""
    spec, rows, arms = design.spec, len(design), len(design.arms.names)
    sample = design.encoding.transform(design.inputs.iloc[:: 1 + rows // SAMPLED_ROWS])

    def forest(trees: int, rows: int, *, causal: bool) -> float:
        return forest_seconds(sample, num_trees=trees, causal=causal, rows=rows, engine=spec.engine)

    estimated = design.propensities is None and design.strata is None
    lost = sum(design.inputs[name].hasnans for name in spec.outcomes)
    nuisances = len(spec.outcomes) + lost + (arms - 1) * (estimated + bool(spec.received))
    forests = nuisances * forest(max(50, spec.num_trees // 4), rows, causal=False)
    contrasts = (len(spec.outcomes) + len(spec.event)) * (arms - 1)
    forests += contrasts * forest(spec.num_trees, 2 * rows // arms, causal=True)
    plain = spec.nuisance == "grf" or (arms == 2 and not lost and design.propensities is not None)
    cells = rows * sample.shape[1]
    rest = (not plain) * nuisances * BLEND_SECONDS_PER_CELL * cells
    rule = RULE_SECONDS + RULE_SECONDS_PER_ROW * rows + RULE_SECONDS_PER_CELL * cells
    rest += len(spec.ruled) * (arms - 1) * (1 + len(spec.protected) / 3) * rule
    least, most = (forests + rest / 2) / cores(), 1.5 * (forests / cores() + rest)
    return [round(START_SECONDS + least), round(1.5 * START_SECONDS + most)]


def peak_bytes(design: Design) -> int:
    spec, rows, features = design.spec, len(design), len(design.encoding.features)
    shape, arms = {"rows": rows, "features": features}, len(design.arms.names)
    if spec.engine == "r":
        forest = forest_bytes(**shape, num_trees=spec.num_trees)
    else:
        kept = spec.keep_forests * len(spec.outcomes)
        trees = spec.num_trees * max(kept, 1)
        forest = native_bytes(**shape, num_trees=trees, keep=bool(kept))
    scores = arms * (BYTES_PER_SCORE + KEPT_BYTES_PER_SCORE * len(spec.ruled))
    return forest + rows * (BYTES_PER_CELL * features + scores)


def describe_effort(design: Design) -> str:
    low, high = seconds(design)
    span = (
        f"{low} to {high} seconds" if high < 180 else f"{low / 60:.0f} to {high / 60:.0f} minutes"
    )
    return (
        f"Roughly {span} on {cores()} cores, and {(BASE_BYTES + peak_bytes(design)) / GB:.1f} GB "
        "of memory. Nothing was fitted."
    )


def refuse_past_memory(design: Design) -> None:
    holds_trees = design.spec.engine == "r" or design.spec.keep_forests
    remedy = "Lower num_trees." if holds_trees else "Name fewer covariates, or use fewer rows."
    require_memory(peak_bytes(design), "This study", remedy)
