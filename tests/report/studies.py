"""Real studies shared by the report's tests: one with awkward names, and one of each design."""

import copy
import html
import json
import re
import tarfile
from functools import cache
from pathlib import Path

import numpy as np

import grovr
from grovr.report import page
from study import trials

PURPOSE = "<script>alert(1)</script> $a_b$ purpose"
LONG = "self_esteem_at_the_second_follow_up_wave_as_measured_by_the_long_form_questionnaire"
DEPRIVATION = '=1+1 & $\\bad$ 剥夺\x0b"index"'
MINORITY = "@SUM(A1) <b>_minority</b>"
DESIGNS = trials.DESIGNS | {
    "harms": {
        "outcomes": ["fall", "constant", "null"],
        "lower_is_better": ["fall", "constant"],
        "cluster": "site",
        "equalize_cluster_weights": True,
        "labels": {"fall": "Falls", "constant": "Pain", "x1": "Frailty"},
        "units": {"constant": "mm"},
    },
    "confounded": {"treatment": "chose", "outcomes": ["led"], "covariates": ["z*"]}
    | {"nuisance": "grf"},
}


@cache
def _results():
    people = grovr.data.simulate_community(3000, seed=3)
    people["ethnicity"] = people["ethnicity"].replace("minority", MINORITY)
    renamed = {"purpose": PURPOSE, "self_esteem": LONG, "deprivation": DEPRIVATION}
    return grovr.run_study(
        people.rename(columns=renamed).set_axis([f"person-{i}" for i in people.index]),
        treatment="joined",
        outcomes=[PURPOSE, LONG, "life_satisfaction"],
        covariates=[DEPRIVATION, "loneliness", "health"],
        protected=["ethnicity", "gender"],
        num_trees=100,
        progress=False,
    ).results


def results(*only):
    """A copy of the awkward study's results, with all of its outcomes or `only` some."""
    content = copy.deepcopy(_results())
    content["outcomes"] = {name: content["outcomes"][name] for name in only or content["outcomes"]}
    return content


def people():
    """`fall` is averted where x1 > 0 and caused elsewhere. `led` is confounded and unaffected."""
    frame, rng = trials.rich_trial(), np.random.default_rng(2)
    n, causes = len(frame), rng.normal(size=(len(frame), 12))
    frame["fall"] = (rng.random(n) < 0.5 - 0.35 * frame.w * np.sign(frame.x1)) * 1
    frame[[f"z{i}" for i in range(12)]], lean = causes, causes.sum(axis=1) / 12**0.5
    frame["chose"] = (rng.logistic(size=n) < 1.2 * lean) * 1
    return frame.assign(led=2 * lean + rng.normal(size=n))


@cache
def study_of(design):
    return trials.run(people(), **DESIGNS[design])


def results_of(design):
    return copy.deepcopy(study_of(design).results)


def format_1():
    with tarfile.open(Path(trials.__file__).with_name("study-format-1.tar.gz")) as archive:
        (member,) = (each for each in archive if each.name.endswith("results.json"))
        return json.load(archive.extractfile(member))


def words(markup):
    """What a reader sees of a page, on one line."""
    body = re.sub(r"</?(a|b|code|span)\b[^>]*>", "", markup.partition("<body>")[2] or markup)
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


def written(content, folder):
    """The words of the report, and those of its opening section."""
    markup = page.write_report(content, folder).read_text(encoding="utf-8")
    return words(markup), words(markup.partition("<nav")[0])


def numbers(text):
    found = re.findall(r"−?\d[\d,]*\.?\d*", text)
    return [float(each.replace(",", "").replace("−", "-")) for each in found]
