"""A whole study through the command line, beside grf's bare fits of its forests.

python benchmarks/study.py
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from grovr_bridge import run_rscript


def trial(*, mixed, rows=5000):
    """Four outcomes with an average effect, on 15 covariates.

    If `mixed`, five covariates are discrete and two outcomes need no more than depth 1.
    Otherwise all are continuous, and every outcome has a rule of depth 2.
    """
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 15))
    if mixed:
        X[:, 10:13], X[:, 13:] = X[:, 10:13] > 0, X[:, 13:].round()
    w = (rng.random(rows) < 1 / (1 + np.exp(-0.4 * X[:, 4]))).astype(int)
    effects = [
        np.where((X[:, 0] > -0.5) & (X[:, 1] > -0.5), 1.1, -0.5),
        np.where((X[:, 2] > 0) | (X[:, 10] > 0), 0.7, -0.8),
        np.where((X[:, 3] > 0) | (not mixed and X[:, 5] > 0.5), 1.0, -0.4 if mixed else -0.8),
        0.3 if mixed else np.where((X[:, 6] > -0.7) & (X[:, 7] < 0.5), 1.0, -0.6),
    ]
    outcomes = {f"y{k}": X[:, 4] + w * e + rng.normal(size=rows) for k, e in enumerate(effects, 1)}
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(15)]).assign(w=w, **outcomes)


def run_grovr(data, out, *options):
    named = ["--treatment", "w", "--outcomes", "y*", "--covariates", "x*", "--json"]
    command = [sys.executable, "-m", "grovr", "study", data, *named, "--out", out, *options]
    started = time.perf_counter()
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - started, json.loads(printed)


def compare(table):
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch, "trial.csv")
        table.to_csv(data, index=False)
        run_grovr(data, Path(scratch, "compile"), "--num-trees", "50")
        ours, results = run_grovr(data, Path(scratch, "study"))
        grf = float(run_rscript(Path(__file__).with_suffix(".R"), data).split()[-1])
    verdicts = [found["policy"]["verdict"] for found in results["outcomes"].values()]
    return [", ".join(verdicts), f"{ours:.1f} s", f"{grf:.1f} s", f"{ours / grf:.2f}"]


def main():
    print("| Covariates | Verdicts | The study | grf's bare fits | Ratio |\n|---|---|---|---|---|")
    for name, mixed in (("Continuous", False), ("Five discrete", True)):
        print("|", " | ".join([name, *compare(trial(mixed=mixed))]), "|", flush=True)


if __name__ == "__main__":
    main()
