import re
import subprocess
import sysconfig
import tomllib
from os import pathsep
from pathlib import Path

import click
import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

import grovr
from grovr.cli.main import main

ROOT = Path(__file__).parents[1]
README, GUIDES = ROOT / "README.md", ROOT / "docs" / "guides"
PAGES = [README, *sorted((ROOT / "docs").rglob("*.md"))]
TESTED_ALONE = [README, *(GUIDES / f"{name}.md" for name in ("budget", "panel", "arms", "text"))]
BLOCK = re.compile(r"(<!-- outline -->\n)?^```(\w*)\n(.*?)^```", re.S | re.M)


def page_name(page):
    return str(page.relative_to(ROOT))


def prose(page):
    return BLOCK.sub("", page.read_text())


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")


def run(page):
    """Run every block that is not an outline, and return the names that they leave."""
    names = {}
    for outline, language, code in BLOCK.findall(page.read_text()):
        if outline:
            continue
        assert language in ("python", "sh", "toml", "text", "json"), code
        if language == "python":
            exec(code, names)
        elif language == "sh":
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        elif language == "toml":
            options = tomllib.loads(code)
            grovr.StudySpec.from_dict({k: v for k, v in options.items() if k != "reading"})
    return names


def run_guide(name):
    page = GUIDES / f"{name}.md"
    names = run(page)
    shown = {Path(target).name for target in re.findall(r"!\[.*?\]\((.*?)\)", page.read_text())}
    assert shown and shown <= {drawn.name for drawn in Path().rglob("*.png")}
    return names


def limits(figure, kind="adjusted"):
    return [figure["estimate"], figure[f"{kind}_low"], figure[f"{kind}_high"]]


def test_the_readme_example_runs_in_a_notebook_and_shows_tables_and_figures(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    found = BLOCK.findall(README.read_text())
    (example,) = [code for outline, language, code in found if language == "python" and not outline]
    cells = map(nbformat.v4.new_code_cell, [example, "study", "study.plot();"])
    notebook = nbformat.v4.new_notebook(cells=list(cells))
    NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=str(tmp_path))
    _, (table,), figure = (cell.outputs for cell in notebook.cells)
    assert "<table" in table["data"]["text/html"]
    assert "image/png" in figure[-1]["data"]


def test_the_guide_to_a_budget_finds_what_it_says():
    names = run_guide("budget")
    found = names["study"].outcomes[names["score"]]
    assert limits(found["ate"]) == pytest.approx([4.4, 3.4, 5.4], abs=0.1)
    assert found["policy"]["verdict"] == "lottery"
    assert limits(found["policy"]["gain"]["lottery"]) == pytest.approx([0.05, -0.1, 0.2], abs=0.05)
    assert (names["drawn"].actions == "treated").sum() == 300


def test_the_guide_to_several_arms_finds_what_it_says():
    names = run_guide("arms")
    found = names["study"].outcomes["time"]
    assert limits(found["contrasts"]["Lev"]) == pytest.approx([0.01, -0.07, 0.10], abs=0.01)
    assert limits(found["contrasts"]["Lev+5FU"]) == pytest.approx([0.10, 0.01, 0.18], abs=0.01)
    assert (found["policy"]["verdict"], found["policy"]["arm"]) == ("treat_all", "Lev+5FU")
    chances = names["rationed"].rule("time").chances(names["patients"])
    assert chances["Lev+5FU"].mean() == pytest.approx(0.4)


def test_the_guide_to_a_panel_runs_on_a_file_with_its_columns():
    """Its own data are a download, so these are simulated, and its figures go unchecked."""
    rng = np.random.default_rng(1)
    columns = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise"]
    columns += ["active", "wt71", "sbp", "dbp"]
    people = pd.DataFrame(rng.normal(size=(500, len(columns))), columns=columns)
    people["qsmk"] = 1 * (people.age + 2 * rng.normal(size=500) > 0)
    people["wt82_71"] = (3 * people.qsmk - people.age + rng.normal(size=500))[50:]
    people.to_csv("nhefs.csv", index=False)
    run_guide("panel")
    found = grovr.load_study("quitting").outcomes["wt82_71"]
    assert found["covers"]["n"] == 500
    assert found["ate"]["estimate"] == pytest.approx(3, abs=0.3)


def test_the_guide_to_text_runs_on_a_file_with_its_columns():
    """Its own texts are a download, so these are simulated, and its figures go unchecked."""
    rng = np.random.default_rng(1)
    topics = ["opec crude oil output barrels", "bank dividend raised shares profit"]
    topic, w = rng.integers(0, 2, (2, 200))
    texts = [" ".join(rng.choice(topics[number].split(), 3)) for number in topic]
    y = w * np.where(topic, -2, 2) + rng.normal(size=200)
    people = pd.DataFrame({"text": texts, "w": w, "y": y, "age": rng.integers(18, 70, 200)})
    people.to_csv("stories.csv", index=False)
    rule = run_guide("text")["rule"]
    assert list(rule.predict(topics)) == ["treated", "control"]


@pytest.mark.parametrize("page", [p for p in PAGES if p not in TESTED_ALONE], ids=page_name)
def test_every_code_block_runs_or_is_marked_as_an_outline(page):
    run(page)


def test_the_page_of_commands_lists_each_one_and_no_other():
    def commands(group, words):
        for name in group.list_commands(context := click.Context(group)):
            command, typed = group.get_command(context, name), f"{words} {name}"
            nested = isinstance(command, click.Group) and name != "evalue"
            yield from commands(command, typed) if nested else [typed]

    listed = re.findall(r"^\| `(grovr [\w ]+)`", (ROOT / "docs/commands.md").read_text(), re.M)
    assert sorted(listed) == sorted(commands(main, "grovr"))


def headings(page):
    found = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in found}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    def leads(file, heading):
        target = page.parent / file if file else page
        return target.exists() and (not heading or heading in headings(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if not leads(*link)] == []
