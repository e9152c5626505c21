"""What closing a given rule's gap in treatment would cost."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.groups import group_labels
from grovr.data.inputs import Rows, has_column_names
from grovr.fairness.allocation import per_row, read_scores, treating_position
from grovr.policy.frontier import GAPS, Frontier, gap_frontier
from grovr.policy.groups import gap_groups
from grovr.policy.learn import held_out_rows, too_few
from grovr.policy.problem import Problem
from grovr.policy.settings import PolicySettings
from grovr.rules.tree import PolicyTree


def cost_of_closing_gap(
    tree: PolicyTree,
    X: TableLike,
    Gamma: TableLike,
    groups: TableLike,
    *,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    cost: VectorLike | float = 0.0,
    lower_is_better: bool = False,
    caps: Sequence[float] = (*GAPS[:-1], 1.0),
    max_share: float | None = None,
    seed: int = 1,
) -> Frontier:
    """Estimate the change in gain from replacing `tree` by the best rule under each cap on the gap.

    Capped rules of the tree's depth (at most 2) are learnt from the columns of `X` on half of the
    rows, and paired against `tree` on the other half. They have less to learn from than `tree`
    may have had, so the cap of 1, which is no cap, shows what refitting alone costs. The other
    arguments are those of `audit_fairness`; `max_share` is a budget for the capped rules.
    """
    rows = Rows.of(Gamma)
    scores, labels = read_scores(rows, Gamma)
    if treating_position(tree, labels) != 1:
        raise InputError(f"The rule's actions must be control, then treated; got {tree.actions}.")
    rewards = scores * (-1 if lower_is_better else 1)
    rewards -= np.outer(per_row(rows, cost, "Cost"), [0, 1])
    settings = PolicySettings(max_share=max_share, seed=seed)
    sample = Sample.of(len(rows), rows.weights(sample_weights), rows.clusters(clusters))
    test = held_out_rows(sample.clusters, settings)
    if reason := too_few(sample, test):
        raise InputError(reason)

    # The rule's own columns keep their encoding, so that its thresholds keep their meaning.
    frame = rows.align_frame(X, "X")
    table = frame if has_column_names(X) else X
    own = tuple(column for column in tree.encoding.columns if column.name in tree.variables)
    others = (column for column in Encoding.fit(table).columns if column.name not in tree.variables)
    encoding = Encoding((*own, *others)) if has_column_names(X) else tree.encoding
    rule = PolicyTree.from_dict(tree.to_dict() | {"encoding": encoding.to_dict()})

    matrix, attributes = encoding.transform(table), rows.align_frame(groups, "groups")
    problem = Problem(
        matrix, encoding, rows.index, Scores(rewards, rule.actions, sample), test, settings
    )
    name, depth = " × ".join(map(str, attributes.columns)), min(max(tree.depth, 1), 2)
    return gap_frontier(problem, rule, depth, gap_groups(attributes), name, caps)


def costs_by_attribute(
    tree: PolicyTree,
    X: TableLike,
    Gamma: TableLike,
    groups: pd.DataFrame,
    bands: Mapping[str, Sequence[float]],
    **options: Any,
) -> dict[str, Json]:
    """Each attribute's frontier, as a dict."""
    frontiers = {}
    for name, values in groups.items():
        labels = group_labels(values, bands=bands.get(str(name)))
        try:
            frontier = cost_of_closing_gap(tree, X, Gamma, labels, **options)
        except InputError as error:  # The audit itself still stands.
            warnings.warn(f"No capped rules by {name}: {error}", GrovrWarning, stacklevel=2)
            continue
        frontiers[str(name)] = frontier.to_dict()
    return frontiers
