"""Free text with no model: from one command to a named rule that scores new texts."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import grovr
from grovr import InputError
from grovr.represent import TextEmbedder, Texts, embed, load_dictionary, run_chain
from grovr.represent.terms import terms_of
from represent.commands import invoke

TOPICS = {
    "water": "flood river rain drown swamp bank boat mud storm dam leak tide",
    "trade": "market stall price sell goods buyer cash loan debt shop wage coin",
    "health": "clinic fever nurse cough pill ward wound pain doctor bed rash drug",
    "school": "teacher class exam book pupil desk fee lesson chalk read grade pen",
}
ROLES = {"treatment": "w", "outcomes": ["y"], "propensity": 0.5, "num_trees": 50}


def answers(rows, seed):
    """No one word is in more than a third of its topic's texts."""
    random = np.random.default_rng(seed)
    topic, w = random.choice(list(TOPICS), rows), random.integers(0, 2, rows)
    texts = [" and the ".join(random.choice(TOPICS[name].split(), 4)) for name in topic]
    y = w * np.where(topic == "water", 2, -1) + random.normal(size=rows)
    return pd.DataFrame({"answer": texts, "w": w, "y": y, "topic": topic})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, people = tmp_path_factory.mktemp("text"), answers(700, 0)
    people.loc[:8, "answer"] = "flood river Okello"
    people.loc[9:14, "answer"] = None
    people.to_csv(folder / "people.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        printed = invoke(
            "represent study people.csv --text answer --treatment w --outcomes y --propensity 0.5 "
            "--num-trees 50 --other-seeds 1 --out study"
        )
    (folder / "printed.txt").write_text(" ".join(printed.stdout.split()))
    return folder


def test_one_command_names_the_topic_as_one_finding(folder):
    study = grovr.load_study(folder / "study")
    part = study.results["representation"]
    (finding,) = [found for found in part["findings"] if found["status"] == "certified"]
    words = next(atom["words"] for atom in part["atoms"] if atom["name"] == finding["name"])
    assert finding["comes_back"] == 1 and set(words[:3]) < set(TOPICS["water"].split())
    named = f"{finding['name']} ({', '.join(words[:3])})"
    explained = invoke(f"explain {folder / 'study'} --set answer=flood").stdout
    files = [(folder / name).read_text() for name in ("printed.txt", "study/report.html")]
    for said in (*files, repr(study.rule("y")), " ".join(explained.split())):
        assert named in said and "model-labelled" not in said


def test_the_picture_of_the_rule_shows_benefit_rising_along_its_atom(folder):
    (panel,) = grovr.load_study(folder / "study").outcomes["y"]["partition"]
    cells = sorted(panel["cells"], key=lambda cell: cell["x"])
    assert [cells[0]["benefit"], cells[-1]["benefit"]] == pytest.approx([-1, 2], abs=0.5)


def test_the_rule_scores_new_texts_however_they_come(folder, monkeypatch):
    monkeypatch.chdir(folder)
    rule, new = grovr.load_rule("study/rules/y.json"), answers(300, 1)
    actions = list(rule.predict(new))
    assert np.mean((np.array(actions) == "treated") == (new["topic"] == "water")) > 0.95
    for given in (
        new["answer"],
        new["answer"].tolist(),
        Texts(new["answer"]),
        new.set_axis([7] * 300),
    ):
        assert list(rule.predict(given)) == actions
    assert rule.explain({"answer": new["answer"][0]}).action == actions[0]
    new[["answer"]].to_csv("new.csv", index=False)
    applied = json.loads(invoke("apply study new.csv --json").stdout)
    assert [row["action"] for row in applied] == actions
    study = grovr.load_study("study")
    own = rule.predict(pd.read_csv("people.csv")) == "treated"
    assert list(own) == list(study.rows["y"]["action"] == 1)
    with pytest.raises(InputError, match="give the column 'answer'"):
        rule.predict(new.drop(columns="answer"))


def test_atoms_stay_sparse_and_rare_words_stay_private(folder, tmp_path):
    study, private = grovr.load_study(folder / "study"), folder / "study" / "private"
    codes = grovr.modifiers.load_candidates(private / "codes.npz")
    assert study.inputs.shape[1] < 10 and codes.values.shape[1] > 200
    (atom,) = study.rule("y").variables
    vectors = embed(
        Texts(pd.read_csv(folder / "people.csv")["answer"].fillna("")), private / "embedder.npz"
    )
    again = load_dictionary(private / "dictionary.npz").encode(vectors)[:, [int(atom[5:])]]
    np.testing.assert_array_equal(again.toarray()[:, 0], study.inputs[atom])
    assert not study.inputs[atom].iloc[9:15].any()

    shared = shutil.copytree(folder / "study", tmp_path / "s", ignore=lambda *_: ["private"])
    assert not [f for f in shared.rglob("*.*") if b"okello" in f.read_bytes().lower()]
    with pytest.raises(InputError, match=r"private/dictionary\.npz"):
        grovr.load_rule(shared / "rules" / "y.json").predict(["flood"])


def test_a_phrase_can_be_the_modifier_and_a_function_the_model():
    people, random = answers(600, 2), np.random.default_rng(3)
    said = random.choice(["No job.", "No land, job.", "Good job.", "No debt."], 600)
    people["answer"] += ". " + said
    people["y"] = people["w"] * np.where(said == "No job.", 3, -1) + random.normal(size=600)
    blind = TextEmbedder.fit(answers(200, 4)["answer"])
    given = {"model": lambda texts: blind(texts), "atoms": 4, "k": 1, "other_seeds": 0}
    rule = run_chain(people, text="answer", **given, **ROLES).rule("y")
    assert rule.instruction() == 'Treat anyone who mentions "no job".'
    assert list(rule.predict(["I have NO  job", "no, job"])) == ["treated", "control"]


def test_each_judged_rule_has_a_search_of_its_own_rows_with_the_test_given():
    people, seen = answers(400, 5), []

    def sham(trial, given):
        seen.append(len(trial))
        return lambda values: 1.0

    run_chain(people, text="answer", atoms=4, k=1, other_seeds=0, test=sham, **ROLES)
    assert sorted(seen) == [80] * 10 + [160] * 10 + [240] * 10 + [320] * 10 + [400]


@pytest.mark.parametrize(
    ("text", "terms"),
    [
        ("The farmer’s maize, 20kg", {"farmer", "maize", "farmer maize", "kg"}),
        ("I don't drive", {"drive", "don't drive"}),
        ("पानी नहीं", {"पानी", "नहीं", "पानी नहीं"}),
        ("没有工作。", {"没有", "有工", "工作"}),
        ("", set()),
    ],
)
def test_words_and_phrases_are_found_in_any_script(text, terms):
    assert terms_of(text) == terms


def test_a_column_that_is_not_free_text_is_refused():
    people = answers(100, 0).assign(answer=[f"{number}" for number in range(100)])
    with pytest.raises(InputError, match="too few words in common"):
        run_chain(people, text="answer", **ROLES)
