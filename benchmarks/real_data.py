"""`grovr study` on public trials, with its time and peak memory.

    python benchmarks/real_data.py FOLDER [NAME ...] [--out DIR]

FOLDER holds actg175.csv, nhefs.csv, star.csv, uganda_yop.csv, nhis2009.csv and hillstrom.csv;
docs/benchmarks.md says where each comes from. schoolrct comes with grf. Where the estimate of plain
grf 2.6.1 (defaults, seed 1) is known, the study is run again with --nuisance grf --complete-cases,
and the difference from that estimate is given in standard errors.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

import grovr

EMAIL = (
    "--treatment segment --control 'No E-Mail' --outcomes visit,conversion,spend --covariates "
    "recency,history_segment,history,mens,womens,zip_code,newbie,channel"
)
MENS_EMAIL = f"{EMAIL} --treated 'Mens E-Mail'"
CLINICAL = "--covariates age,wtkg,hemo,homo,drugs,karnof,race,gender,str2,symptom,cd40,cd80"
# The options, and grf's estimate for the first outcome.
STUDIES = {
    "actg175": (f"--treatment treat --outcomes cd420 {CLINICAL}", 52.3780304286),
    "actg175-arms": (
        "--treatment arms --control 0 --propensity equal --outcomes cd420,cd496,days --event "
        f"days=cens --horizon days=1000 {CLINICAL}",
        None,
    ),
    "nhefs": (
        "--treatment qsmk --outcomes wt82_71,death --lower-is-better wt82_71,death --covariates "
        "sex,race,age,education,smokeintensity,smokeyrs,exercise,active,wt71",
        3.4520952598,
    ),
    "star": (
        "--treatment stark --treated small --control regular --outcomes total --covariates "
        "birth,experiencek --cluster schoolidk",
        14.2337621797,
    ),
    "star-arms": (
        "--treatment stark --control regular --strata schoolidk --outcomes readk,mathk "
        "--covariates gender,ethnicity,birth,lunchk,schoolk",
        None,
    ),
    "uganda_yop": (
        "--treatment obsW --outcomes skilled_any_derived,obsY --covariates "
        "X2,X4,X6,ndvi,ndwi,mndwi,ndbi,evi,bsi --cluster geokey",
        0.3218277442,
    ),
    "schoolrct": (
        "--treatment treatment --outcomes outcome.test.score --cluster school --covariates "
        "is.female,mother*,father*,failed*,family*,has.computer*,is.unemployed,has.some*,saves*,"
        "intention*,makes*,negotiates*,financial*",
        4.3473401464,
    ),
    "nhis2009": (
        "--treatment hi --outcomes hlth --covariates age,nwhite,yedu,famsize,empl,inc --weight "
        "perweight --keep fml=FALSE --policy-outcomes hlth",
        -0.1663989863,
    ),
    "hillstrom-tenth": (MENS_EMAIL, None),
    "hillstrom": (MENS_EMAIL, None),
    "hillstrom-arms": (f"{EMAIL} --price 0.1 --worth spend=0.4 --budget 0.05", None),
}


def data_file(name, folder, scratch):
    if name == "schoolrct":
        table = grovr.data.schoolrct()
    elif name == "star":
        table = pd.read_csv(folder / "star.csv").assign(total=lambda t: t.readk + t.mathk)
    elif name == "hillstrom-tenth":
        table = pd.read_csv(folder / "hillstrom.csv").iloc[::10]
    else:
        return folder / f"{name.removesuffix('-arms')}.csv"
    table.to_parquet(scratch / f"{name}.parquet", index=False)
    return scratch / f"{name}.parquet"


def run(data, options, out):
    """The results, the seconds and the peak memory in GiB."""
    command = [sys.executable, "-m", "grovr", "study", data, *shlex.split(options)]
    started = time.perf_counter()
    running = subprocess.Popen([*command, "--out", out, "--overwrite"], stdout=sys.stderr)
    _, status, usage = os.wait4(running.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"The study of {data} failed.")
    return json.loads((out / "results.json").read_text()), seconds, usage.ru_maxrss / 2**20


def first_effect(results):
    return next(iter(next(iter(results["outcomes"].values()))["contrasts"].values()))


def measure(name, data, out):
    options, reference = STUDIES[name]
    results, seconds, peak = run(data, options, out / name)
    effect, plain = first_effect(results), ""
    if reference is not None:
        options += " --nuisance grf --complete-cases"
        found = first_effect(run(data, options, out / f"{name}-plain")[0])
        off = abs(found["estimate"] - reference) / found["std_err"]
        plain = f"{found['estimate']:.4g} ({found['std_err']:.3g}), off by {off:.0e}"
    cells = [
        name,
        f"{results['data']['rows_used']:,}",
        f"{effect['estimate']:.4g} ({effect['std_err']:.3g})",
        plain,
        ", ".join(map(verdict, results["outcomes"].values())),
        f"{seconds:.0f}",
        f"{peak:.2f}",
    ]
    print("|", " | ".join(cells), "|", flush=True)


def verdict(figures):
    if figures["policy"]:
        return f"`{figures['policy']['verdict']}`"
    return "poor overlap, no rule" if figures["overlap"]["poor"] else "no rule"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(STUDIES))
    parser.add_argument("--out", type=Path, help="keep the studies here")
    options = parser.parse_args()
    print(
        "| Data | Rows | First effect (SE) | As plain grf | Verdicts | Seconds | "
        "Peak GiB |\n|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names:
            data = data_file(name, options.folder, Path(scratch))
            measure(name, data, options.out or Path(scratch))


if __name__ == "__main__":
    main()
