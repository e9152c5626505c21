"""What closing a given rule's gap in treatment would cost."""

from collections.abc import Sequence

import numpy as np

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.scores import Cost, aligned, read_scores
from grovr.policy import GAPS, Frontier, PolicySettings, Problem, gap_frontier_of, too_few
from grovr.policy.groups import gap_groups
from grovr.rules.allocation import in_arms_of
from grovr.rules.tree import PolicyTree


def cost_of_closing_gap(
    tree: PolicyTree,
    X: TableLike,
    Gamma: TableLike | Scores,
    groups: TableLike,
    *,
    control: object = None,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    enrolled: VectorLike | None = None,
    cost: Cost = 0.0,
    lower_is_better: bool = False,
    caps: Sequence[float] = (*GAPS[:-1], 1.0),
    max_share: float | None = None,
    seed: int = 1,
) -> Frontier:
    """Estimate the change in gain from replacing `tree` by the best rule under each cap on the gap.

    Capped rules of the tree's depth (at most 2) are learnt from the columns of `X` and judged as
    `learn_policy` does it, each row by rules that never saw it, and paired against `tree`. They may
    have less to learn from than `tree` had, so the cap of 1, which is no cap, shows what refitting
    alone costs. `max_share` is their budget: by default none, or the tree's own share if it was
    learnt under one. The other arguments are those of `audit_fairness`.
    """
    design = {"control": control, "clusters": clusters, "sample_weights": sample_weights}
    rows, scores = read_scores(Gamma, cost, lower_is_better=lower_is_better, **design)
    tree, table = in_arms_of(tree, scores.arms), aligned(rows, X)
    everyone = rows.weights(enrolled, "enrolled")
    # The rule's own columns keep their encoding, so that its thresholds keep their meaning.
    own = {c.name: c for c in tree.encoding.columns if c.name in tree.variables}
    encoding = Encoding(tuple(({c.name: c for c in Encoding.fit(table).columns} | own).values()))
    tree = tree.over(encoding)
    if max_share is None and any(leaf.priority or leaf.is_lottery for leaf in tree.ends):
        weights = scores.sample.weights if everyone is None else everyone
        untreated = np.average(tree.chances(table).to_numpy()[:, 0], weights=weights)
        max_share = round(1 - float(untreated), 9)
    settings = PolicySettings(
        max_share=max_share,
        depth=1 if tree.depth < 2 else 2,
        seed=seed,
    )
    if reason := too_few(scores.sample, settings):
        raise InputError(reason)
    matrix = encoding.transform(table, cutoffs=tree.cutoffs)
    problem = Problem(matrix, encoding, rows.index, scores, settings, enrolled=everyone)
    attributes = rows.align_frame(groups, "groups")
    name = " × ".join(map(str, attributes.columns))
    return gap_frontier_of(problem, tree, gap_groups(attributes), name, caps)
