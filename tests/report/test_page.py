import csv
import html
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import pytest
from click.testing import CliRunner

from grovr.cli.main import main
from grovr.core.files import write_json
from grovr.report import write_report
from report.browser import inspect
from report.studies import DEPRIVATION, LONG, MINORITY, PURPOSE, results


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
    pages = {"page": page, "unguarded": unguarded, "control": '<img src="absent.png">'}
    return inspect(pages, tmp_path_factory.mktemp("profile"))


def words(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page.partition("<body>")[2])).split())


def test_a_browser_draws_every_figure(folder, opened):
    images = opened[0]["page"]["images"]
    assert len(images) == len(list(folder.glob("figures/*.svg"))) >= 15
    assert [image["alt"] for image in images if image["inked"] < 0.02 or image["width"] < 300] == []


def test_the_page_asks_the_network_for_nothing(opened):
    seen, requested = opened
    assert seen["page"]["fetched"] == seen["unguarded"]["fetched"] == []
    assert len(seen["control"]["fetched"]) == 1
    assert requested == ["/absent.png"]


def test_the_page_fits_a_phone_and_a_laptop_and_its_links_lead_somewhere(opened):
    assert opened[0]["page"]["overflow"] == {"360": 0, "1280": 0}
    assert opened[0]["page"]["deadLinks"] == []


def test_names_stay_text_in_the_page(opened):
    page = opened[0]["page"]
    assert PURPOSE in page["text"] and MINORITY in page["text"]
    assert "script" not in page["tags"]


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
    text = words(folder)
    assert text.index("Treat where") < text.index("An E-value is") < text.index("References")
    assert "not thereby causes" in text and "would detect a targeting gain of" in text
    assert "carries ethnicity" in text and "closing the gap by ethnicity" in text
    assert "causal forest of 100 trees" in text and "10 other splits" in text
    assert not re.search(r"person-\d|\bNone\b|\bnan\b|\bfair\b", text)
    assert {f.stem for f in folder.glob("figures/*.png")} == {
        f.stem for f in folder.glob("figures/*.svg")
    }


def test_the_users_matplotlib_is_neither_used_nor_changed(folder, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "savefig.bbox": "tight"}):
        before = dict(matplotlib.rcParams.items())
        write_report(results("life_satisfaction"), tmp_path)
        assert dict(matplotlib.rcParams.items()) == before
    (drawn,) = tmp_path.glob("figures/*-overlap.svg")
    assert drawn.read_bytes() == (folder / "figures" / drawn.name).read_bytes()


def test_the_command_rebuilds_a_study_without_a_rule_and_without_r(tmp_path):
    content = results("life_satisfaction") | {"failures": {LONG: "It has one value."}}
    write_json(content, tmp_path / "results.json")
    script = (
        "import sys; from grovr.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        "assert not {'rpy2', 'matplotlib.pyplot', 'numba', 'grovr.study'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "report", tmp_path], check=True)
    text = words(tmp_path)
    assert "No rule is offered" in text and "It has one value." in text
    assert "Athey and Wager (2021)" not in text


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
