"""The printed rule's leaves: who is in each, and the effect among them."""

import numpy as np

from grovr.core.files import Json
from grovr.policy.figures.disclosure import hidden_parts, published
from grovr.policy.judging.validation import Rule
from grovr.policy.problem import Problem
from grovr.rules.nodes import route


def describe_leaves(problem: Problem, rule: Rule, *, in_sample: bool) -> list[Json]:
    """From left to right, on the judged rows.

    A leaf's `effect` is that of its arm, or of the best-looking arm where it gives none.
    """
    scores, tree, judged = problem.scores, rule.tree, rule.judged.rows
    leaf_of_row, everyone = route(tree.root, problem.matrix), problem.everyone.take(judged)
    sizes = np.bincount(leaf_of_row[judged & (scores.sample.weights > 0)], minlength=len(tree.ends))
    conditions, shown = tree.to_frame()["condition"], ~hidden_parts(sizes)
    leaves = []
    for leaf, end in enumerate(tree.ends):
        within = judged & (leaf_of_row == leaf)
        effects = {
            arm: scores.value(scores.chances(arm) - scores.chances(0), within)
            for arm in range(1, problem.arms)
        }
        arm = end.action or max(effects, key=lambda arm: effects[arm].estimate)
        figures = {scores.arms[arm]: published(e, shown[leaf]) for arm, e in effects.items()}
        leaves.append(
            {
                "leaf": leaf + 1,
                "condition": conditions.iloc[leaf],
                "action": scores.arms[end.action if end.chance else end.otherwise],
                "chance": end.chance or 1.0,
                "otherwise": scores.arms[end.otherwise],
                "priority": end.priority,
                "share": everyone.average(within[judged]) if shown[leaf] else None,
                "n": int(sizes[leaf]) if shown[leaf] else None,
                "effect": figures[scores.arms[arm]],
                "effects": {str(name): effect for name, effect in figures.items()},
                "in_sample": in_sample,
            }
        )
    return leaves
