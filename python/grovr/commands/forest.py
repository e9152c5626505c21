"""A forest's results as the flat tables that the commands write."""

import inspect
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from grovr.commands.model import Prepared
from grovr.core.columns import listing, select
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import level_name
from grovr.core.options import EQUAL, columns_in
from grovr.data.groups import group_labels
from grovr.data.read import open_table
from grovr.forests.base import Forest
from grovr.forests.effects import EffectForest
from grovr.forests.kinds import KINDS
from grovr.forests.multi_arm import MultiArmCausalForest
from grovr.forests.storage import load_forest
from grovr.io.reading import Reading

COMPACT_KINDS = ("regression", "causal", "instrumental", "probability", "causal_survival")


def require_offered(kind: str, *, scores: bool, variance: bool) -> None:
    forest: Any = KINDS[f"{kind}_forest"]
    if scores and not hasattr(forest, "double_robust_scores"):
        raise InputError(f"A {kind} forest has no doubly robust scores.")
    if variance and "estimate_variance" not in inspect.signature(forest.predict).parameters:
        raise InputError(f"A {kind} forest has no variance estimates.")


def require_compact_form(data: Prepared) -> None:
    if data.kind not in COMPACT_KINDS or data.model.engine == "r":
        raise InputError(
            f"An .npz file holds a forest of the kinds {listing(COMPACT_KINDS)}, grown without "
            "--engine r. Save this one as an .rds file."
        )


def refuse_wrong_chances(data: Prepared) -> None:
    """Test a design's stated chances. A column may hold estimates, as grf's W.hat does."""
    given = data.model.propensity
    stated = given == EQUAL or (given is not None and not columns_in(given))
    if stated and data.arms is not None and data.kind != "instrumental":
        # These load every design, which a prediction has no need of.
        from grovr.commands.scores import cohort_of
        from grovr.effects.refutation import refuse_if_refuted

        cohort = cohort_of(data)
        assert cohort.propensities is not None
        refuse_if_refuted(cohort, cohort.propensities)


def grow(data: Prepared, workers: int | None = None, scheduler: str | None = None) -> Any:
    """The forest, with its trees shared out among any Dask workers."""
    refuse_wrong_chances(data)
    if workers is None and scheduler is None:
        return data.grow()
    from grovr.study.workers import dask_client  # It loads all that a study needs.

    with dask_client(workers, scheduler) as client:
        return data.grow(executor=client)


def predictions(
    forest: Any, newdata: pd.DataFrame | None, ids: pd.DataFrame, *, variance: bool
) -> pd.DataFrame:
    """Each row's number in its file, its `ids`, and a column for each thing predicted."""
    found = forest.predict(newdata, **({"estimate_variance": True} if variance else {}))
    found = found[["predictions", "variance_estimates"][: 1 + variance]]
    if found.columns.nlevels > 1:
        found.columns = [":".join(map(level_name, labels)) for labels in found.columns]
    return _beside(ids, found)


def predict_file(
    saved: str, data: str, reading: Reading, ids: Sequence[str], *, variance: bool
) -> pd.DataFrame:
    """A saved forest's predictions, for a file that is read as the training data were."""
    forest = load_forest(saved)
    require_offered(forest.kind.removesuffix("_forest"), scores=False, variance=variance)
    needs = [*(column.name for column in forest.encoding.columns), *ids]
    table = open_table(data, reading, needs=needs, whole=False)
    copied = table.typed(list(ids), text_columns=ids)
    return predictions(forest, table.typed_for(forest.encoding), copied, variance=variance)


def scores(forest: Any, data: Prepared, ids: Sequence[str]) -> pd.DataFrame:
    """What a policy tree is fitted to: the covariates, each action's reward, and any weights."""
    rewards = forest.double_robust_scores().rename(columns=level_name)
    if np.ptp(weights := forest.observation_weights):
        rewards["sample_weight"] = weights
        message = "The rewards carry no weights. Give grovr tree --weight sample_weight."
        warnings.warn(message, GrovrWarning, stacklevel=2)
    return _beside(data.frame[select(data.frame, [*ids, *data.columns["X"]])], rewards)


def _beside(known: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    if clashing := [name for name in known if name in found]:
        raise InputError(f"The result has its own column {clashing[0]!r}. Rename yours.")
    return pd.concat([known, found], axis=1).rename_axis("file_row" if "row" in known else "row")


def average_effects(
    forest: Forest, groups: pd.Series | None, *, differences: bool = False, **options: str
) -> pd.DataFrame:
    """The average effect of each contrast, over all rows and then within each of `groups`.

    With `differences`, each group's effect less that of everyone else stands beside it.
    """
    tables = {"(all)": _table(_averages(forest, None, options), len(forest.index))}
    if groups is None:
        return tables["(all)"]
    labels = group_labels(groups)
    for level in labels.cat.categories:
        try:
            inside = _averages(forest, rows := labels == level, options)
            table = _table(inside, int(rows.sum()))
            if differences:
                outside = _averages(forest, ~rows, options)
                gaps = [(one - other).to_dict() for one, other in zip(inside, outside, strict=True)]
                gap = pd.DataFrame(gaps).add_prefix("difference_")
                table = table.join(gap.rename(columns={"difference_estimate": "difference"}))
            tables[str(level)] = table
        except InputError as error:
            warnings.warn(f"Left out the group {level!r}. {error}", GrovrWarning, stacklevel=2)
    return pd.concat(tables, names=["group", None]).reset_index("group").reset_index(drop=True)


def _averages(forest: Forest, subset: Any, options: dict[str, Any]) -> pd.Series:
    """Estimates, by outcome and contrast where the forest has several."""
    if isinstance(forest, EffectForest):
        return pd.Series([forest.average_treatment_effect(subset=subset, **options)], dtype=object)
    if not isinstance(forest, MultiArmCausalForest):
        raise InputError(f"A {forest.kind} has no average treatment effect.")
    if options != {"target_sample": "all", "method": "AIPW"}:
        raise InputError("With several arms, grf has neither --target-sample nor --method.")
    return pd.Series(forest._averages(subset), forest._outputs(), dtype=object)


def _table(averages: pd.Series, rows: int) -> pd.DataFrame:
    table: pd.DataFrame = pd.concat([average.to_frame() for average in averages])
    table.index = averages.index
    return table.reset_index(drop=not any(averages.index.names)).assign(n=rows)
