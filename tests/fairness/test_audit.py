import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from fairness.scenario import deprivation_rule, population
from grovr import InputError, audit_fairness
from grovr.core.estimate import Sample, Statistic
from grovr.fairness.intervals import t_interval
from grovr.rules.allocation import top_share

X, Gamma, groups = population()
rule = deprivation_rule(X)
treats = (rule.predict(X) == "treated").astype(int)


def sentences(audit, attribute, question):
    found = next(a for a in audit.to_dict()["attributes"] if a["name"] == attribute)
    return " ".join(found["findings"][question])


def test_every_figure_is_the_weighted_mean_that_it_claims_to_be():
    rng = np.random.default_rng(0)
    weights, current, cost = rng.uniform(0.2, 3, (3, len(X))) / [[1], [3], [9]]
    audit = audit_fairness(
        treats, Gamma, groups, sample_weights=weights, current=current, cost=cost
    )
    effect = Gamma.treated - Gamma.control
    net = effect - cost

    def mean(values, group):
        return np.average(values, weights=weights * (groups.ethnicity == group))

    def gap(values):
        return mean(values, "B") - mean(values, "A")

    expected = {
        "share_treated": mean(treats, "B"),
        "benefit": mean(net, "B"),
        "gain": mean(treats * net, "B"),
        "forgone": mean((1 - treats) * net, "B"),
        "gain_over_current": mean((treats - current) * net, "B"),
        "share_gap": gap(treats),
        "share_ratio": mean(treats, "B") / mean(treats, "A"),
        "gain_gap": gap(treats * net),
        "gap_none": gap(Gamma.control),
        "gap_current": gap(current * Gamma.treated + (1 - current) * Gamma.control),
        "gap_rule": gap(np.where(treats, Gamma.treated, Gamma.control)),
        "gap_change": gap(treats * effect),
        "gap_change_current": gap((treats - current) * effect),
    }
    row = audit.by_group.loc["ethnicity", "B"]
    assert row[list(expected)].to_dict() == pytest.approx(expected)
    assert [a.name for a in audit.attributes] == ["ethnicity", "sex", "ethnicity × sex"]
    cell = (groups.ethnicity == "C") & (groups.sex == "m")
    assert audit.by_group.loc[("ethnicity × sex", "C × m"), "gain"] == pytest.approx(
        np.average(treats * net, weights=weights * cell)
    )


def test_intervals_are_sidak_t_intervals_and_the_change_is_paired():
    table = audit_fairness(treats, Gamma, groups.ethnicity).to_frame().loc["ethnicity", "C"]
    effect = Gamma.treated - Gamma.control
    own, base = groups.ethnicity == "C", groups.ethnicity == "A"
    oracle = stats.ttest_1samp(effect[own], 0).confidence_interval(0.95 ** (1 / 3))
    low, high = table.loc["benefit", ["ci_low", "ci_high"]]
    # The scores' slight skew moves one limit outwards, and leaves the other.
    assert (low, high) == pytest.approx(tuple(oracle), abs=0.001)
    assert min(oracle.low - low, high - oracle.high) == pytest.approx(0, abs=1e-12)
    change = treats * effect
    paired = np.hypot(stats.sem(change[own]), stats.sem(change[base]))
    assert table.std_err["gap_change"] == pytest.approx(paired)
    assert paired < 0.6 * np.hypot(table.std_err["gap_none"], table.std_err["gap_rule"])


def test_copying_rows_within_clusters_adds_no_precision():
    once = audit_fairness(treats, Gamma, groups).to_frame()
    rows = np.repeat(np.arange(len(X)), 3)
    copies = (table.iloc[rows].reset_index(drop=True) for table in (treats, Gamma, groups))
    thrice = audit_fairness(*copies, clusters=rows).to_frame()
    exact, limits = ["estimate", "std_err"], ["ci_low", "ci_high"]
    pd.testing.assert_frame_equal(once[exact], thrice[exact])
    pd.testing.assert_frame_equal(once[limits], thrice[limits], atol=0.005)  # Skew is by row.


def test_a_group_with_no_one_treated_is_not_called_certain():
    audit = audit_fairness(treats * (groups.ethnicity != "C"), Gamma, groups.ethnicity)
    table = audit.to_frame().loc["ethnicity", "C"]
    assert table.estimate["share_treated"] == table.estimate["share_ratio"] == 0
    assert 0.01 < table.ci_high["share_treated"] < 0.03


def test_lower_is_better_turns_gains_but_not_outcomes():
    higher = audit_fairness(treats, Gamma, groups, cost=0.2)
    lower = audit_fairness(treats, -Gamma, groups, cost=0.2, lower_is_better=True)
    assert lower.by_group.gain.to_numpy() == pytest.approx(higher.by_group.gain.to_numpy())
    pd.testing.assert_series_equal(lower.by_group.gap_rule, -higher.by_group.gap_rule)
    for audit in (higher, lower):
        said = sentences(audit, "ethnicity", "disparities")
        assert "a narrowing in favour of 'B'" in said


def test_favouring_those_already_ahead_is_said_to_widen_the_gap():
    audit = audit_fairness(groups.ethnicity == "A", Gamma, groups.ethnicity)
    said = sentences(audit, "ethnicity", "disparities")
    assert "a widening in favour of 'A'" in said


def test_the_planted_proxy_is_named_with_or_without_the_tree():
    ruled = audit_fairness(rule, Gamma, groups, X=X, intersections=1)
    assert ruled.proxies == [("deprivation", "ethnicity")]
    assert "split on deprivation carries ethnicity" in sentences(ruled, "ethnicity", "proxies")
    split = ruled["ethnicity"].splits[0]
    crossed = pd.crosstab(groups.ethnicity, X.deprivation > 0.5)
    assert split.strength == pytest.approx(stats.contingency.association(crossed), abs=0.005)
    leaf = ruled["ethnicity"].leaves[2]
    assert leaf.treated
    assert leaf.shares == pytest.approx(dict(groups.ethnicity[treats == 1].value_counts(True)))
    ranked = audit_fairness(X.deprivation, Gamma, groups, share=0.3, X=X, intersections=1)
    assert ranked.proxies == [("deprivation", "ethnicity")]


def test_an_unrelated_attribute_is_seldom_called_a_proxy():
    rng = np.random.default_rng(2)
    rows = slice(400)
    named = [
        bool(audit_fairness(rule, Gamma[rows], rng.integers(0, 4, 400), X=X[rows]).proxies)
        for _ in range(200)
    ]
    assert np.mean(named) <= 0.08


def test_splitting_on_the_attribute_is_said_outright():
    audit = audit_fairness(rule, Gamma, X.deprivation, X=X)
    assert "splits on deprivation itself" in sentences(audit, "deprivation", "proxies")


def test_every_way_of_giving_one_allocation_agrees():
    expected = audit_fairness(treats, Gamma, groups).by_group
    shuffled = groups.sample(frac=1, random_state=0)
    for audit in (
        audit_fairness(rule, Gamma, shuffled, X=X.sample(frac=1, random_state=1)),
        audit_fairness(rule.predict(X), Gamma[["treated", "control"]], groups),
        audit_fairness(np.where(treats, "Yes", "no"), Gamma.to_numpy(), groups),
        audit_fairness(treats + 1, Gamma.set_axis([1, 2], axis=1), groups, control=1),
        audit_fairness(treats * 7.5, Gamma, groups, share=treats.mean()),
    ):
        pd.testing.assert_frame_equal(audit.by_group, expected)


@pytest.mark.parametrize("seed", range(20))
def test_a_ranking_treats_exactly_its_share_and_ties_alike(seed):
    rng = np.random.default_rng(seed)
    priority, weights, share = rng.integers(0, 8, 50), rng.integers(0, 4, 50), rng.random()
    treated = top_share(priority.astype(float), weights.astype(float), share)
    assert np.average(treated, weights=weights) == pytest.approx(share)
    assert (np.diff(treated[np.argsort(priority)]) >= 0).all()
    assert (pd.Series(treated).groupby(priority).nunique() == 1).all()


def test_tiny_groups_are_withheld_and_doubts_are_stated():
    attribute = groups.ethnicity.astype(object)
    attribute[:9], attribute[9:29], attribute[29:200] = "Rare", "Small", None
    weights = np.ones(len(X))
    attribute[200:230], weights[200:230] = "Rare", 0
    propensity = np.where(attribute == "C", 0.99, 0.5)
    audit = audit_fairness(
        rule, Gamma, attribute, X=X, propensity=propensity, sample_weights=weights
    )
    published = json.dumps(audit.to_dict(), allow_nan=False)
    assert "Rare" not in published and "(missing)" in published
    assert audit.by_group.loc[("ethnicity", "Rare"), "n"] == 9
    flags = audit.by_group["flags"]["ethnicity"]
    assert dict(flags[flags != ""]) == {"Rare": "small", "Small": "small", "C": "poor_overlap"}
    said = " ".join(audit.warnings)
    assert "'Small' has fewer than 30" in said and "'C' has poor overlap" in said
    assert "1 group of under 10 rows" in said


def test_finding_no_gap_is_never_called_fair():
    printed = repr(audit_fairness(0.5, Gamma, groups))
    assert "nor ruled out" in printed and "current" not in printed
    assert not re.search(r"fair|equitable|unbiased|harmed", printed, re.IGNORECASE)


@pytest.mark.parametrize("rows", [1, 5, 12, 40])
@pytest.mark.parametrize("clusters", [1, 3])
def test_degenerate_samples_still_print(rows, clusters):
    audit = audit_fairness(
        rule, Gamma[:rows], groups[:rows], X=X[:rows], clusters=np.arange(rows) % clusters
    )
    assert f"Audit of {rows} rows" in repr(audit)
    assert audit.warnings


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"actions": X.deprivation}, "chances between 0 and 1"),
        ({"actions": treats.where(treats.index > 0)}, "missing in 1 rows"),
        ({"actions": rule}, "covariates"),
        ({"actions": 1 - treats, "tree": rule, "X": X}, "differ from the rule's"),
        ({"Gamma": Gamma.assign(third=0)}, "must hold 'control', 'treated', 'third'"),
        ({"actions": rule, "X": X, "Gamma": Gamma.assign(third=0)}, "The rule chooses among"),
        ({"Gamma": Gamma.set_axis(["Letter", "Nothing"], axis=1)}, "control="),
        ({"groups": groups[:10]}, "10 rows"),
        ({"reference": {"sex": "x"}}, "'f', 'm'"),
        ({"bands": {"age": [40]}}, "not among the attributes"),
        ({"share": 20}, "share"),
        ({"level": 95}, "level"),
    ],
)
def test_wrong_input_is_named(change, message):
    with pytest.raises(InputError, match=message):
        audit_fairness(**{"actions": treats, "Gamma": Gamma, "groups": groups} | change)


def test_those_who_skip_two_questions_make_neither_a_proxy_for_the_other():
    X, Gamma, groups = population(4000)
    rule, skipped = deprivation_rule(X), np.arange(4000) < 400
    X.loc[skipped, "deprivation"] = X.deprivation.min()
    audit = audit_fairness(rule, Gamma, groups.sex.mask(skipped), X=X)
    assert audit.proxies == []
    assert "does set apart those whose sex is missing" in " ".join(repr(audit).split())


def test_skew_shortens_no_side_of_a_groups_interval():
    influence = np.r_[0.9, np.full(9, -0.1)]
    skewed, plain = (
        t_interval(Sample.of(10), Statistic(0.0, influence, 200, (1.0, third)), 0.95)
        for third in (0.5, 0.0)
    )
    assert skewed.ci_high > plain.ci_high
    assert skewed.ci_low == plain.ci_low
