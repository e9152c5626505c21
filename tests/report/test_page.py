import csv
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from click.testing import CliRunner
from python_calamine import CalamineWorkbook

from grovr.cli.main import main
from grovr.core.files import write_json
from grovr.report import write_report
from grovr.report.notebook import notebook_html
from report.browser import inspect
from report.studies import DEPRIVATION, LONG, MINORITY, PURPOSE, results, results_of, words


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("study")
    write_report(results(), path)
    return path


@pytest.fixture(scope="module")
def opened(folder, tmp_path_factory):
    page = (folder / "report.html").read_text(encoding="utf-8")
    # Without its content policy, the page is free to make any request that it holds.
    unguarded, removed = re.subn('<meta http-equiv="Content-Security-Policy".*?>', "", page)
    assert removed == 1
    priced = write_report(results_of("money"), tmp_path_factory.mktemp("money")).read_text("utf-8")
    pages = {
        "page": page,
        "money": priced,
        "unguarded": unguarded,
        "control": '<img src="absent.png">',
    }
    return inspect(pages, tmp_path_factory.mktemp("profile"))


def text_of(folder):
    return words((folder / "report.html").read_text(encoding="utf-8"))


def test_a_browser_draws_every_figure(folder, opened):
    images = opened[0]["page"]["images"]
    assert len(images) == len(list(folder.glob("figures/*.svg"))) >= 10
    assert [image["alt"] for image in images if image["inked"] < 0.02 or image["width"] < 300] == []


def test_the_page_asks_the_network_for_nothing(opened):
    seen, requested = opened
    assert seen["page"]["fetched"] == seen["unguarded"]["fetched"] == []
    assert len(seen["control"]["fetched"]) == 1
    assert requested == ["/absent.png"]


def test_the_page_fits_a_phone_and_a_laptop_and_its_links_lead_somewhere(opened):
    for name in ("page", "money"):
        assert opened[0][name]["overflow"] == {"360": 0, "1280": 0}
        assert opened[0][name]["deadLinks"] == []


def test_names_stay_text_in_the_page(opened):
    page = opened[0]["page"]
    assert PURPOSE in page["text"] and MINORITY in page["text"]
    assert "script" not in page["tags"]
    in_a_notebook = notebook_html(results())
    assert "<script" not in in_a_notebook and MINORITY in words(in_a_notebook)


def test_names_stay_text_in_figures_and_spreadsheets(folder):
    svg = ElementTree.parse(next(folder.glob("figures/01-*-tree.svg")))
    drawn = " ".join(text.strip() for text in svg.getroot().itertext() if text.strip())
    assert PURPOSE in drawn and "$\\bad$" in drawn
    cells = {
        cell
        for table in folder.glob("tables/*.csv")
        for row in csv.reader(table.open(encoding="utf-8-sig", newline=""))
        for cell in row
    }
    assert {f"'{DEPRIVATION}", f"'{MINORITY}"} <= cells
    assert not [cell for cell in cells if cell.startswith(("=", "@"))]


def test_tables_hold_the_results_to_the_last_digit(folder):
    with (folder / "tables/effects.csv").open(encoding="utf-8-sig") as file:
        found = {row["outcome"]: float(row["ate_adjusted_low"]) for row in csv.DictReader(file)}
    assert found == {name: o["ate"]["adjusted_low"] for name, o in results()["outcomes"].items()}


def test_the_page_opens_with_findings_and_holds_no_ids(folder):
    text = text_of(folder)
    assert text.index("Treat anyone") < text.index("An E-value is") < text.index("References")
    assert "not thereby causes" in text
    assert "carries ethnicity" in text and "closing the gap by ethnicity" in text
    assert "causal forests of 100 trees" in text and "rotated sequential" in text
    assert not re.search(r"person-\d|\bNone\b|\bnan\b|\bfair\b", text)
    assert {f.stem for f in folder.glob("figures/*.png")} == {
        f.stem for f in folder.glob("figures/*.svg")
    }


def test_the_users_matplotlib_is_neither_used_nor_changed(folder, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.items())
        write_report(results("life_satisfaction"), tmp_path)
        assert dict(matplotlib.rcParams.items()) == before
    drawn = "figures/balance.svg"
    assert (tmp_path / drawn).read_bytes() == (folder / drawn).read_bytes()


def test_the_command_rebuilds_a_study_without_a_rule_and_without_r(tmp_path):
    content = results("life_satisfaction") | {"failures": {LONG: "It has one value."}}
    write_json(content, tmp_path / "results.json")
    script = (
        "import sys; from grovr.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        "assert not {'rpy2', 'matplotlib.pyplot', 'numba', 'grovr.effects'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "report", tmp_path], check=True)
    text = text_of(tmp_path)
    assert "No allocation is recommended." in text and "It has one value." in text


def test_the_command_prints_or_writes_the_tables_that_are_named(tmp_path):
    write_json(results_of("arms"), tmp_path / "results.json")

    def report(*options):
        return CliRunner().invoke(main, ["report", str(tmp_path), *map(str, options)])

    assert report("--table", "subgroups").stdout.startswith("Effects in prespecified subgroups")
    report("--table", "baseline,effects", "--table", "rule", "--out", tmp_path / "some.xlsx")
    report("--out", tmp_path / "all.xlsx")
    some, every = (CalamineWorkbook.from_path(tmp_path / f"{n}.xlsx") for n in ("some", "all"))
    assert some.sheet_names == ["baseline", "effects", "rule"]
    assert {*some.sheet_names, "subgroups", "fairness", "prices"} < set(every.sheet_names)
    assert "no table 'compliers'" in report("--table", "compliers").stderr
    assert not (tmp_path / "report.html").exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no saved study"),
        ({"format": 1}, "not a whole"),
        ({"format": 1, "outcomes": []}, "not a whole"),
        ({"format": 99}, "Upgrade"),
    ],
)
def test_the_command_refuses_what_is_not_a_study(tmp_path, content, message):
    if content:
        write_json(content, tmp_path / "results.json")
    run = CliRunner().invoke(main, ["report", str(tmp_path)])
    assert run.exit_code == 2 and message in run.stderr
