"""What closing a given rule's gap in treatment would cost."""

from collections.abc import Sequence

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows, has_column_names
from grovr.data.scores import as_scores
from grovr.fairness.allocation import in_arms_of
from grovr.policy.frontier import GAPS, Frontier, gap_frontier
from grovr.policy.groups import gap_groups
from grovr.policy.learn import held_out_rows, too_few
from grovr.policy.problem import Problem
from grovr.policy.settings import PolicySettings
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
    rows = Rows.of(Gamma.values if isinstance(Gamma, Scores) else Gamma)
    design: Json = {"clusters": clusters, "sample_weights": sample_weights, "cost": cost}
    scores = as_scores(rows, Gamma, control=control, lower_is_better=lower_is_better, **design)
    tree, sample = in_arms_of(tree, scores.arms), scores.sample
    settings = PolicySettings(max_share=max_share, seed=seed)
    test = held_out_rows(sample.clusters, settings)
    if reason := too_few(sample, test):
        raise InputError(reason)

    # The rule's own columns keep their encoding, so that its thresholds keep their meaning.
    frame = rows.align_frame(X, "X")
    table = frame if has_column_names(X) else X
    own = tuple(column for column in tree.encoding.columns if column.name in tree.variables)
    others = (column for column in Encoding.fit(table).columns if column.name not in tree.variables)
    encoding = Encoding((*own, *others)) if has_column_names(X) else tree.encoding
    matrix, attributes = encoding.transform(table), rows.align_frame(groups, "groups")
    problem = Problem(matrix, encoding, rows.index, scores, test, settings)
    name, depth = " × ".join(map(str, attributes.columns)), min(max(tree.depth, 1), 2)
    return gap_frontier(problem, tree.over(encoding), depth, gap_groups(attributes), name, caps)
