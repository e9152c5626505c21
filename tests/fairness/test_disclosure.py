"""Plant small groups, and try to get them back from what the audit publishes."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

from fairness.scenario import deprivation_rule, population
from fairness.subtraction import smallest_recoverable
from grovr import audit_fairness
from grovr.core.files import to_json
from grovr.data.groups import group_labels
from grovr.data.pooling import pool_small_groups
from grovr.fairness.ledger import Ledger


def planted(seed):
    """A lone person, a small intersection, a small cell of a leaf, and two near-twin attributes."""
    X, Gamma, groups = population(400, seed)
    rng, groups = np.random.default_rng(seed), groups.astype(object)
    groups.loc[0, "ethnicity"] = "Zed"
    in_c = groups.index[groups.ethnicity == "C"]
    groups.loc[in_c, "sex"] = ["f"] * 2 + ["m"] * (len(in_c) - 2)
    X.loc[groups.index[groups.ethnicity == "B"][3:], "deprivation"] -= 9 * (seed % 2)
    groups["gender"] = groups.sex.mask(rng.random(400) < 0.01, "f")
    return X, Gamma, groups


def members(labels, attribute, label):
    """The rows behind a published name, as someone who knew every row's attributes would tell."""
    inside = np.ones(len(labels), bool)
    for column, part in zip(attribute["columns"], label.split(" × "), strict=True):
        few = labels[column].map(labels[column].value_counts()) < 10
        inside &= (labels[column] == part.removesuffix(" (and a few others)")) | (
            few & part.endswith(("others)", "groups)"))
        )
    return inside * 1.0


def published_sums(audit, labels, treated, leaves):
    """Whom each published count counts, and whose scores each published gain adds up."""
    everyone = [np.ones(len(labels)), *((leaves == leaf) * 1.0 for leaf in (1, 2, 3))]
    heads, scores = list(everyone), list(everyone)
    for attribute in audit["attributes"]:
        for group in attribute["groups"]:
            rows = members(labels, attribute, group["group"])
            assert rows.sum() == group["n"]
            heads.append(rows)
            parts = {"benefit": rows, "gain": rows * treated, "forgone": rows * ~treated}
            parts |= {"outcome_none": rows, "change": rows * treated}
            scores += [part for name, part in parts.items() if group[name]["estimate"] is not None]
            heads += [rows * treated] * (group["share_treated"]["estimate"] is not None)
            for leaf in attribute["leaves"]:
                heads += [rows * (leaves == leaf["leaf"])] * (
                    leaf["shares"][group["group"]] is not None
                )
            for split in attribute["splits"]:
                met = leaves == 3 if split["among"] else leaves > 1
                heads += [rows * met] * (group["group"] in split["shares"])
    return np.array(heads), np.array(scores)


@pytest.mark.parametrize("seed", range(6))
def test_nothing_about_under_ten_people_can_be_read_or_had_by_subtraction(seed):
    X, Gamma, groups = planted(seed)
    rule = deprivation_rule(X)
    audit = audit_fairness(rule, Gamma, groups, X=X)
    known = groups, (rule.predict(X) == "treated").to_numpy(), rule.leaves(X).to_numpy()
    assert "Zed" not in json.dumps(audit.to_dict()) + repr(audit)
    assert min(map(smallest_recoverable, published_sums(audit.to_dict(), *known))) >= 10
    assert len(audit.to_dict()["attributes"][0]["groups"]) == 3

    # The same attack succeeds when small groups are merely left out.
    whole = [attribute.to_dict(audit.arms) for attribute in audit.attributes[:1]]
    whole[0]["groups"] = [group for group in whole[0]["groups"] if group["n"] >= 10]
    assert max(map(smallest_recoverable, published_sums({"attributes": whole}, *known))) == 1


@pytest.mark.parametrize("seed", range(10))
def test_no_combination_of_admitted_sums_counts_one_to_nine_people(seed):
    rng = np.random.default_rng(seed)
    first = rng.choice(3, 60, p=[0.5, 0.3, 0.2])
    tables = [np.zeros(60, int), first, np.where(rng.random(60) < 0.3, 0, first)]
    measures = [np.ones(60), (rng.random(60) < 0.6) * 1.0]
    ledger, admitted = Ledger(tables, measures), []
    for measure, table, cell in itertools.product(range(2), range(3), range(3)):
        counted = (tables[table] == cell) * measures[measure]
        if ledger.admit(table, cell, measure):
            rank = np.linalg.matrix_rank(np.array([*admitted, counted]))
            admitted += [counted] * int(rank > len(admitted))
    factors = np.array(list(itertools.product((-1, 0, 1), repeat=len(admitted))))
    people = np.count_nonzero(factors @ np.array(admitted), axis=1)
    assert len(admitted) >= 3 and people[people > 0].min() >= 10


def test_nothing_is_withheld_when_no_cell_is_small():
    X, Gamma, groups = population(10_000)
    audit = audit_fairness(deprivation_rule(X), Gamma, groups, X=X, current=0.3)
    whole, published = (
        [to_json(attribute.to_dict(audit.arms)) for attribute in attributes]
        for attributes in (audit.attributes, audit.published[1])
    )
    assert published == whole
    assert not audit.warnings


def test_a_group_that_is_all_but_left_out_is_named_though_its_figures_are_withheld():
    X, Gamma, groups = planted(1)
    audit = audit_fairness(X.deprivation > -5, Gamma, groups.ethnicity, X=X)
    attribute = audit.to_dict()["attributes"][0]
    said = " ".join(attribute["findings"]["proxies"])
    assert f"Fewer than 10 of the {(groups.ethnicity == 'B').sum()} in 'B' are treated" in said
    assert "carries ethnicity" in said and "The figures are withheld" in said
    assert attribute["largest_gap"] is None and attribute["splits"][0]["strength"] is None


def test_small_groups_are_pooled_and_join_the_largest_only_when_they_must():
    def pooled(**sizes):
        labels = group_labels(pd.Series(np.repeat(list(sizes), list(sizes.values()))))
        return list(pool_small_groups(labels).value_counts(sort=False).items())

    assert pooled(a=6, b=30, c=5, d=10) == [("b", 30), ("d", 10), ("(smaller groups)", 11)]
    assert pooled(a=10, b=30, c=9, d=12) == [("a", 10), ("b (and a few others)", 39), ("d", 12)]
