"""What the bridge costs: the same forest through grovr and in plain R, and moving a matrix.

python benchmarks/bridge.py [--rows 5000] [--trees 2000] [--repeats 5]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import grovr
from grovr_bridge import call, hold, run_rscript

COLUMNS = 15


def timed(work):
    wall, cpu = time.perf_counter(), time.process_time()
    value = work()
    return time.perf_counter() - wall, time.process_time() - cpu, value


def fastest(work, repeats):
    return min(timed(work)[0] for _ in range(repeats))


def compare_with_r(rows, trees, repeats):
    """Fit, predict with variances and average, turn about. Each side loads R and grf untimed."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(rows, COLUMNS))).add_prefix("x")
    W = rng.integers(0, 2, rows)
    Y = W * X["x0"].clip(lower=0) + X["x1"] + rng.normal(size=rows)

    def run(trees):
        forest = grovr.causal_forest(X, Y, W, num_trees=trees, seed=1, engine="r")
        forest.predict(X, estimate_variance=True)
        return forest.average_treatment_effect().estimate

    run(50)
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        np.column_stack([X, Y, W]).T.tofile(Path(folder, "data"))
        for _ in range(repeats):
            call("base::gc")  # As R's system.time does.
            ours.append(timed(lambda: run(trees)))
            output = run_rscript(Path(__file__).with_suffix(".R"), rows, COLUMNS, trees, cwd=folder)
            theirs.append(list(map(float, output.split())))
    ours, theirs = np.array(ours), np.array(theirs)
    if (ours[:, 2] != theirs[:, 2]).any():
        sys.exit("The two sides disagree on the average effect.")
    print(f"{rows:,} × {COLUMNS}, {trees:,} trees; median (range) of {repeats} runs\n")
    print("| Seconds | grovr | R | Ratio |\n|---|---|---|---|")
    for column, name in enumerate(["Wall", "CPU"]):
        a, b = ours[:, column], theirs[:, column]
        cells = [f"{np.median(x):.2f} ({x.min():.2f}–{x.max():.2f})" for x in (a, b)]
        print(f"| {name} | {cells[0]} | {cells[1]} | {np.median(a) / np.median(b):.3f} |")


def marshalling(repeats):
    print("\n| Matrix | To R | From R | One NumPy copy |\n|---|---|---|---|")
    for shape in [(5000, COLUMNS), (1_000_000, 50)]:
        matrix = np.random.default_rng(1).random(shape[::-1]).T
        held = hold("base::identity", matrix)
        works = [
            lambda matrix=matrix: call("base::nrow", matrix),
            lambda held=held: call("base::identity", held),
            lambda matrix=matrix: matrix.copy(order="F"),
        ]
        cells = " | ".join(f"{1000 * fastest(work, repeats):,.2f} ms" for work in works)
        print(f"| {shape[0]:,} × {shape[1]} | {cells} |")


def start_up(repeats):
    command = [sys.executable, "-c", "import grovr_bridge; grovr_bridge.versions()"]
    seconds = fastest(lambda: subprocess.run(command, check=True), repeats)
    print(f"\nStarting Python and R, and one call: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--trees", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    compare_with_r(options.rows, options.trees, options.repeats)
    marshalling(options.repeats)
    start_up(options.repeats)
