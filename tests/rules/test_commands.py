import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from click.testing import CliRunner

from grovr import GrovrWarning, PolicyTree, load_rule
from grovr.cli.main import main
from grovr.data import Encoding, read_table
from grovr.rules.nodes import Leaf, Split

# Treat those aged up to 40.5 in the North (code 3), and the rest if they joined by 2020-01-01.
RULE = Path(__file__).with_name("rule-format-1.json")
PEOPLE = """\
id,Age,region,joined,pay
007,40.3,north,2020-03-01,1.50
008,40.5,South,,-2
009,,Nowhere,2019-12-31,NA
010,999,3,2020-01-02,TRUE
7,22,,2020-01-01,"a,b"
"""
ACTIONS = ["treat", "control", "treat", "control", "control"]


@pytest.fixture
def people(tmp_path):
    (tmp_path / "people.csv").write_text(PEOPLE)
    return tmp_path / "people.csv"


def run(*arguments, code=0):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == code, result.output
    return result


def test_a_format_1_rule_adds_its_action_and_leaves_every_cell_as_it_was(people):
    added = zip(PEOPLE.splitlines(), ["action", *ACTIONS], strict=True)
    assert run("apply", RULE, people).stdout.splitlines() == [",".join(pair) for pair in added]


def test_a_parquet_files_columns_keep_their_types(tmp_path):
    table = pa.table(
        {
            "age": pa.array([30, None], pa.int32()),
            "region": pa.array(["North", "East"]).dictionary_encode(),
            "joined": pa.array([18_000, 19_000], pa.date32()),
            "id": pa.array([2**64 - 1, None], pa.uint64()),
            "shape": [b"\xff", None],
            "visits": [[1, 2], []],
        }
    )
    pq.write_table(table, tmp_path / "a.parquet")
    printed = run("apply", RULE, tmp_path / "a.parquet").stdout.splitlines()
    assert printed[1] == f'30,North,2019-04-14,{2**64 - 1},ff,"[1, 2]",treat'
    run("apply", RULE, tmp_path / "a.parquet", "--out", tmp_path / "b.parquet")
    assert pq.read_table(tmp_path / "b.parquet").drop_columns("action") == table


def test_a_rule_learnt_from_stata_applies_to_codes_or_labels(tmp_path):
    labels = {"region": {1: "West", 2: "East", 3: "North"}}
    table = pd.DataFrame({"region": [1, 2, 3] * 10})
    pyreadstat.write_dta(table, tmp_path / "a.dta", variable_value_labels=labels)
    encoding = Encoding.fit(read_table(tmp_path / "a.dta"))
    root = Split(encoding.feature_names.index("region=East"), 0, True, Leaf(0), Leaf(1))
    PolicyTree(root, encoding, (0, 1)).save(tmp_path / "rule.json")
    table.to_csv(tmp_path / "codes.csv", index=False)
    table.replace(labels).to_csv(tmp_path / "labels.csv", index=False)
    for name in ("a.dta", "codes.csv", "labels.csv"):
        result = run("apply", tmp_path / "rule.json", tmp_path / name, "--strict", "--json")
        assert [row["action"] for row in json.loads(result.stdout)] == [0, 1, 0] * 10


def test_a_semicolon_file_stays_one(tmp_path):
    (tmp_path / "a.csv").write_text("age;region;joined;pay\n40,3;North;31.01.2020;-1,50\n")
    assert run("apply", RULE, tmp_path / "a.csv").stdout.endswith(";31.01.2020;-1,50;treat\n")


def test_doubtful_values_are_counted_only_where_the_rule_asks_for_them(people):
    with pytest.warns(GrovrWarning) as caught:
        counts = load_rule(RULE).apply(pd.read_csv(people)).counts()
    assert counts.T.to_dict("list") == {"age": [2, 0], "region": [1, 1], "joined": [0, 0]}
    assert len(caught) == 3
    assert "never saw ('South') in 1 row, first in row 3" in run("apply", RULE, people).stderr


def test_reasons_and_keep_give_an_id_with_its_decision(people):
    rows = json.loads(run("apply", RULE, people, "--keep", "id", "--reasons", "--json").stdout)
    assert rows[1] == {
        "id": "008",
        "action": "control",
        "action_leaf": 1,
        "action_reason": "age is at most 40.5 and region is not 'North'",
        "action_note": "region is unseen",
    }


def test_strict_refuses_doubtful_values_and_writes_nothing(people, tmp_path):
    result = run("apply", RULE, people, "--strict", "--out", tmp_path / "out.csv", code=2)
    assert "'age' is missing in 2 rows" in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_the_input_and_its_columns_are_never_overwritten(people, tmp_path):
    (tmp_path / "link.csv").symlink_to(people)
    for out in (people, tmp_path / "link.csv"):
        assert "replace the input" in run("apply", RULE, people, "--out", out, code=2).stderr
    assert people.read_text() == PEOPLE
    assert "--column" in run("apply", RULE, people, "--column", "Pay", code=2).stderr


def test_a_study_folder_stands_for_its_only_rule(people, tmp_path):
    (tmp_path / "rules").mkdir()
    shutil.copy(RULE, tmp_path / "rules/a.json")
    assert run("apply", tmp_path, "--sql").stdout == load_rule(RULE).to_sql() + "\n"
    shutil.copy(RULE, tmp_path / "rules/b.json")
    assert "Name one of its rules" in run("apply", tmp_path, people, code=2).stderr


@pytest.mark.parametrize("verdict", ["target", "treat_all", "inconclusive"])
def test_every_use_of_a_rule_that_its_study_did_not_recommend_says_so(verdict, people, tmp_path):
    rule = tmp_path / "rule.json"
    rule.write_text(json.dumps(json.loads(RULE.read_text()) | {"outcome": "y", "verdict": verdict}))
    for command, *rest in [("apply", people), ("apply", "--sql"), ("explain", people, "--row", 2)]:
        assert ("did not recommend" in run(command, rule, *rest).stderr) == (verdict != "target")


def test_a_rule_that_asks_about_a_column_it_does_not_know_is_refused(people, tmp_path):
    (tmp_path / "edited.json").write_text(RULE.read_text().replace('"age"', '"years"', 1))
    message = run("apply", tmp_path / "edited.json", people, code=2).stderr
    assert "edited.json': This is not a whole grovr rule" in message


def test_a_rule_with_one_leaf_needs_no_column(people, tmp_path):
    PolicyTree(Leaf(1), load_rule(RULE).encoding, ("no", "yes")).save(tmp_path / "all.json")
    assert run("apply", tmp_path / "all.json", people).stdout.count(",yes\n") == 5
    assert "as everyone does" in run("explain", tmp_path / "all.json", people, "--row", 2).stdout


@pytest.mark.parametrize("choice", [("--id", "ID=007"), ("--position", 1), ("--row", 2)])
def test_explain_gives_the_distance_to_each_threshold(people, choice):
    heading, *steps = run("explain", RULE, people, *choice).stdout.splitlines()
    assert heading.endswith("(row 2 of people.csv) gets 'treat' because:")
    assert steps == [
        "1. age is 40.3, which is 0.2 below the cut-off of 40.5. "
        "Were it just above 40.5, the action would be 'control'.",
        "2. region is 'North'. Were it 'East' or 'West', the action would be 'control'.",
    ]


def test_explain_says_how_missing_and_unseen_values_were_routed(people):
    def steps(position):
        text = run("explain", RULE, people, "--position", position, "--json").stdout
        return json.loads(text)["steps"]

    assert [(s["status"], s["distance"]) for s in steps(2)] == [("known", 0), ("unseen", None)]
    assert [(s["status"], s["distance"]) for s in steps(3)] == [("missing", None), ("known", -1)]
    assert "missing values with the rows where age is above 40.5" in steps(3)[0]["words"]


def test_explain_takes_typed_values():
    assert "gets 'treat'" in run("explain", RULE, "--set", "age=30,region=3,joined=").stdout


@pytest.mark.parametrize(
    ("choice", "message"),
    [(("--id", "id=11"), "0 records"), (("--row", 1), "rows 2 to 6"), ((), "has 5 records")],
)
def test_explain_needs_exactly_one_record(people, choice, message):
    assert message in run("explain", RULE, people, *choice, code=2).stderr


def test_applying_a_rule_loads_no_r_numba_or_matplotlib(people):
    command = [sys.executable, "-X", "importtime", "-m", "grovr", "apply", RULE, people]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip().split(".")[0] for line in imports.splitlines()}
    assert "pandas" in loaded
    assert not loaded & {"rpy2", "numba", "matplotlib", "scipy", "sklearn"}


def test_typed_values_are_read_as_a_files_cells_are():
    def steps(*options):
        found = json.loads(run("explain", RULE, "--json", *options).stdout)["steps"]
        return {step["column"]: step["value"] for step in found}

    rest = ["--set", "region=North,joined=01/02/2020", "--date-format", "%d/%m/%Y"]
    marked = steps("--set", "age=-99", "--missing", "-99", *rest)
    assert marked["age"] is None
    assert steps("--set", "age=50", *rest) == {"age": "50", "joined": "2020-02-01"}
    assert "'age'" in run("explain", RULE, "--set", "age=30,age=50", *rest, code=2).stderr


@pytest.mark.parametrize(
    ("age", "region", "blamed"), [("", "North", "'age'"), ("30", "N", "'region'")]
)
def test_a_column_that_says_nothing_in_nearly_every_row_is_refused(tmp_path, age, region, blamed):
    def write(doubtful):
        rows = [f"{i},{age},{region},2020-01-01" for i in range(doubtful)]
        rows += [f"{i},30,North,2020-01-01" for i in range(doubtful, 40)]
        (tmp_path / "a.csv").write_text("\n".join(["id,age,region,joined", *rows]))
        return tmp_path / "a.csv"

    refused = run("apply", RULE, write(38), code=2)
    assert f"needs {blamed} in 40 rows, and cannot use it in 38" in refused.stderr
    assert "--allow-missing" in refused.stderr and not refused.stdout
    assert run("apply", RULE, write(38), "--allow-missing").stdout.count("\n") == 41
    assert "in 20 rows" in run("apply", RULE, write(20)).stderr


def test_another_coding_of_no_and_yes_does_not_pass_unnoticed():
    encoding = Encoding.fit(pd.DataFrame({"ill": [0, 1]}))
    rule = PolicyTree(Split(0, 0, True, Leaf(0), Leaf(1)), encoding, ("no", "yes"))
    with pytest.warns(GrovrWarning, match=r"never saw \('2'\) in 2 rows"):
        rule.apply(pd.DataFrame({"ill": [1, 2, 2, 1]}))
