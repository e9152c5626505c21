"""What keeps a study's tables from giving a handful of people away when they are read together.

Each table pools or withholds its own small cells. But a subgroup "under 40" less a leaf "at most
40" is the few who are 40, though both are large.
"""

import hashlib
import math

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import in_steps, in_tens, round_step
from grovr.core.seeds import generator
from grovr.effects.fit import Fit
from grovr.effects.subgroups import shown_groups
from grovr.fairness.ledger import Ledger
from grovr.policy import Policy
from grovr.rules.nodes import route

# A rounded effect hides a sum of scores as large as this many of their SDs.
HIDDEN_SDS = 5


def safe_subgroups(
    labelled: pd.DataFrame, fit: Fit, policy: Policy | None
) -> tuple[pd.DataFrame, list[Ints]]:
    """The subgroups to publish beside this rule, and the codes of those that are left whole.

    A group that comes too near what is already published loses 10 to 19 of its rows, at random.
    Its effect stays right, and whatever is left by a subtraction then includes those rows.
    """
    groups = {name: shown_groups(fit, column) for name, column in labelled.items()}
    if not groups:
        return labelled, []
    tables = [column.cat.codes.to_numpy(np.intp) for column in groups.values()]
    ledger, whole = _ledger(tables, fit, policy), []
    # Only the holder of the data can repeat the draw.
    random = generator(0, hashlib.sha256(fit.values.tobytes()).hexdigest())
    for table, (name, codes) in enumerate(zip(groups, tables, strict=True)):
        kept, cells = np.full(len(codes), True), range(codes.max() + 1)
        near = [cell for cell in cells if not ledger.admit(table, cell, 0)]
        for cell in near:
            members = random.permutation(np.flatnonzero((codes == cell) & fit.covered))
            kept[members[: random.integers(FEWEST_PUBLISHED, 2 * FEWEST_PUBLISHED)]] = False
            kept[(codes == cell) & (np.sum(kept[members]) < FEWEST_PUBLISHED)] = False
        groups[name] = shown_groups(fit, groups[name].where(kept))
        whole.append(np.where(np.isin(codes, near), -1, codes))
    return pd.DataFrame(groups), whole


def _ledger(tables: list[Ints], fit: Fit, policy: Policy | None) -> Ledger:
    """One for these tables that already holds the average effect and the rule's figures."""
    everyone = np.zeros(len(fit.values), np.intp)
    measures: list[Floats] = [np.ones(len(everyone))]
    if policy is not None:
        leaves, judged = route(policy.tree.root, policy.problem.matrix), policy.judged.rows
        measures += [1.0 * (judged & (leaves == leaf)) for leaf in np.unique(leaves)]
        for rule in (policy.rule, *policy.depths.rules.values()):
            measures += list(rule.judged.chances[:, 1:].T * judged)
    rows = fit.covered
    ledger = Ledger([t[rows] for t in (*tables, everyone)], [m[rows] for m in measures])
    for measure in range(len(measures)):
        ledger.admit(len(tables), 0, measure)
    return ledger


def with_rounded_sides(search: Json) -> Json:
    """A NEXIS search whose subgroups cannot be taken from a leaf's or a group's."""
    modifiers = [
        modifier | {side: _rounded(modifier[side]) for side in ("inside", "outside")}
        for modifier in search["modifiers"]
    ]
    return search | {"modifiers": modifiers}


def _rounded(side: Json) -> Json:
    if not side["std_err"]:
        return side | {"estimate": None, "ci_low": None, "ci_high": None, "n": None}
    step = round_step(HIDDEN_SDS * side["std_err"] / math.sqrt(side["n"]))
    # The interval and its error are rounded outwards.
    outwards = {"estimate": 0, "std_err": 0.5, "ci_low": -0.5, "ci_high": 0.5}
    figures = {k: float(in_steps(side[k] + step * by, step)) for k, by in outwards.items()}
    return side | figures | {"n": in_tens(side["n"])}
