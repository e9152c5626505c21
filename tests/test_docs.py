import os
import re
import subprocess
import sysconfig
import tomllib
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import grovr

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"(?<!<!-- outline -->\n)^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M
    )


def run_in_jupyter(cells, folder):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=str(folder))
    return [cell.outputs for cell in notebook.cells]


def test_the_readme_example_runs_in_a_notebook_and_shows_tables_and_figures(tmp_path):
    (example,) = blocks("README.md", "python")
    _, (table,), figure = run_in_jupyter([example, "study", "study.plot();"], tmp_path)
    assert "<table" in table["data"]["text/html"]
    assert "image/png" in figure[-1]["data"]


def test_the_tutorial_runs_and_says_what_it_finds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks("docs/tutorial.md", "python")), names)
    assert names["ate"].estimate == pytest.approx(4.3, abs=0.1)
    assert names["ate"].std_err == pytest.approx(0.5, abs=0.05)
    assert names["policy"].verdict == "inconclusive"
    (commands,) = blocks("docs/tutorial.md", "sh")
    path = {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", commands], env=os.environ | path, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert len(Path("decisions.csv").read_text().splitlines()) == 17_300


@pytest.mark.parametrize(
    "page", [p for p in PAGES if p.stem not in ("README", "tutorial")], ids=lambda page: page.name
)
def test_every_code_block_runs_or_is_marked_as_an_outline(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {}
    found = re.findall(r"(<!-- outline -->\n)?^```(\w*)\n(.*?)^```", page.read_text(), re.S | re.M)
    for outline, language, code in found:
        assert outline or language in ("python", "sh", "toml", "text", "json"), code
        if language == "python" and not outline:
            exec(code, names)
        elif language == "sh" and not outline:
            done = subprocess.run(["sh", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
        elif language == "toml" and not outline:
            grovr.StudySpec.from_dict(
                {k: v for k, v in tomllib.loads(code).items() if k != "reading"}
            )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
