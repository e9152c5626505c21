import json

import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.data import community_effects
from grovr.study.demo import TRUTH, WEIGHTS


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo")
    printed = CliRunner().invoke(main, ["demo", "--out", out, "--json"], catch_exceptions=False)
    study = grovr.load_study(out)
    assert json.loads(printed.stdout) == study.results
    return study


def test_verdicts_and_depths_match_the_planted_truth(demo):
    found = demo.to_frame()
    assert found["verdict"].fillna("no rule").tolist() == [truth for truth, _ in TRUTH.values()]
    assert found["depth"].tolist()[:2] == [2, 1]
    effects = community_effects(demo.inputs)
    for name in ("purpose", "belonging"):
        assert (demo.rows[name]["action"] == (effects[name] > 0)).mean() > 0.9
    overall = sum(w * effects[name] / demo.outcomes[name]["sd"] for name, w in WEIGHTS.items())
    assert (demo.rows["overall"]["action"] == (overall > 0)).mean() > 0.9


def test_effects_survive_the_confounding(demo):
    found, people = demo.to_frame().drop("overall"), demo.inputs
    truth = community_effects(people).mean()
    assert truth.between(found["adjusted_low"], found["adjusted_high"]).all()
    naive = people.groupby("joined")[list(truth.index)].mean().diff().iloc[1]
    assert (naive > found["adjusted_high"]).all()


def test_the_audit_names_the_planted_proxy_alone(demo):
    said = " ".join(repr(demo).split())
    assert "deprivation is a proxy for ethnicity" in said
    assert "proxy for gender" not in said
