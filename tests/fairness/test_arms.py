"""Audits of several arms and of lotteries, and the study's entry."""

import numpy as np
import pandas as pd
import pytest

from fairness.scenario import deprivation_rule, population
from grovr import PolicyTree, audit_fairness, learn_policy
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data import Encoding
from grovr.fairness.audit import audit_allocation
from grovr.rules.nodes import Leaf, Split

X, Gamma, groups = population()
THREE = pd.DataFrame(
    {"none": Gamma.control, "letter": Gamma.treated, "call": Gamma.treated + X.noise}
)
ROOT = Split(0, 0.5, True, Leaf(1, 0.6), Leaf(2, 0.8, otherwise=1))
RULE = PolicyTree(ROOT, Encoding.fit(X), ("none", "letter", "call"))
B = (groups.ethnicity == "B").to_numpy()


def test_several_arms_and_lotteries_give_the_means_that_they_claim():
    audit = audit_fairness(RULE, THREE, groups, X=X, control="none", cost=0.1, current="letter")
    chances, net = RULE.chances(X), THREE.sub(THREE.none, axis=0) - [0, 0.1, 0.1]
    expected = {
        "share_treated": 1 - chances.none,
        "share_arm call": chances.call,
        "gain": (chances * net).sum(axis=1),
        "forgone": chances.none * net.letter,
        "outcome_rule": (chances * THREE).sum(axis=1),
        "gain_over_current": (chances * net).sum(axis=1) - net.letter,
    }
    row = audit.by_group.loc["ethnicity", "B"]
    assert row[list(expected)].tolist() == pytest.approx([v[B].mean() for v in expected.values()])
    assert audit.usual_arm == "letter" and ("deprivation", "ethnicity") in audit.proxies
    assert "The arms given differ" in repr(audit) and "Giving 'letter' to those" in repr(audit)
    published = audit.to_dict()["overall"]["share_arms"]
    assert {arm: published[arm]["estimate"] for arm in THREE} == pytest.approx(dict(chances.mean()))


def test_arms_are_matched_by_name_in_any_case_and_order():
    expected = audit_fairness(RULE, THREE, groups, X=X, control="none").by_group.gain
    other = THREE[["call", "none", "letter"]].rename(columns=str.upper)
    for actions in (RULE, RULE.chances(X)[["letter", "call", "none"]]):
        audit = audit_fairness(actions, other, groups, X=X, control="None")
        pd.testing.assert_series_equal(audit.by_group.gain, expected)
    drawn = RULE.predict(X)
    audit = audit_fairness(drawn, other, groups, control="none")
    assert audit.by_group.loc[("ethnicity", "B"), "share_arm CALL"] == pytest.approx(
        (drawn[B] == "call").mean()
    )


def test_gains_are_the_judged_ones_and_shares_count_everyone_enrolled():
    rule, scored = deprivation_rule(X), (X.deprivation < 1).to_numpy()
    scores = Scores(Gamma.to_numpy(), tuple(Gamma), Sample.of(len(X), scored * 1.0), levels=False)
    judged = np.tile([0.75, 0.25], (len(X), 1))
    audit = audit_allocation(
        scores, judged, groups, rule=rule, matrix=rule.encode(X), enrolled=np.ones(len(X))
    )
    row = audit.by_group.loc["ethnicity", "B"]
    assert row.n == B.sum()
    assert row.share_treated == pytest.approx(rule.chances(X).treated[B].mean())
    assert row.gain == pytest.approx(0.25 * (Gamma.treated - Gamma.control)[B & scored].mean())
    assert not [name for name in row.index if "outcome" in name or "current" in name]
    assert "gap_rule" not in row and "is not estimated, but its change" in repr(audit)


def test_a_group_with_no_scores_has_shares_and_no_gains():
    scores = Scores(Gamma.to_numpy(), tuple(Gamma), Sample.of(len(X), ~B * 1.0))
    audit = audit_allocation(scores, scores.chances(1), groups, enrolled=np.ones(len(X)))
    row = audit.by_group.loc["ethnicity", "B"]
    assert row.share_treated == pytest.approx(1) and np.isnan(row.gain) and "'B'" in repr(audit)


def test_a_rule_learnt_from_the_audited_rows_keeps_its_wider_intervals():
    noise = Gamma.assign(treated=Gamma.treated - 1)
    policy = learn_policy(X, noise)
    scores, judged = policy.problem.scores, policy.judged
    given = {"rule": policy.tree, "matrix": policy.problem.matrix, "intersections": 1}
    gain = (
        audit_allocation(scores, judged, groups, **given).to_frame().loc["ethnicity", "B", "gain"]
    )
    expected = judged.gain(within=B)
    assert (gain.estimate, gain.std_err) == pytest.approx((expected.estimate, expected.std_err))
