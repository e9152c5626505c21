"""Times `grovr apply` on a large CSV against only reading and writing that file.

Usage: python benchmarks/apply_speed.py [ROWS]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from grovr import PolicyTree
from grovr.data import Encoding, write_table
from grovr.rules.nodes import Leaf, Split

# Each is a whole process, imports included, and gets the paths in.csv and out.csv.
COPIES = {
    "Read and write with grovr": "from grovr.data import read_table, write_table\n"
    "write_table(read_table('in.csv'), 'out.csv')",
    "Read and write with pyarrow": "from pyarrow import csv\n"
    "csv.write_csv(csv.read_csv('in.csv'), 'out.csv')",
    "Read and write with pandas": "import pandas\n"
    "pandas.read_csv('in.csv').to_csv('out.csv', index=False)",
}


def applicants(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "income": rng.lognormal(10, 1, rows).round(2),
            "joined": pd.Timestamp("2015-01-01")
            + pd.to_timedelta(rng.integers(0, 3000, rows), "D"),
            "region": rng.choice(["North", "South", "East", "West"], rows),
        }
        | {f"score{i}": rng.normal(size=rows) for i in range(5)}
    )
    table["income"] = table["income"].mask(rng.random(rows) < 0.05)
    return table.set_axis(pd.Index([f"P{i:08}" for i in range(rows)], name="id"))


def seconds(arguments: list[str], folder: str, repeats: int) -> np.ndarray:
    """The least wall time and the least processor time of a whole process."""
    times = []
    for _ in range(repeats):
        start = np.array([time.perf_counter(), sum(os.times()[2:4])])
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
        times.append([time.perf_counter(), sum(os.times()[2:4])] - start)
    return np.min(times, axis=0)


def main(rows: int = 1_000_000) -> None:
    table = applicants(rows)
    encoding = Encoding.fit(table)
    at = encoding.feature_names.index
    left = Split(at("region=North"), 0, True, Leaf(0), Leaf(1))
    right = Split(at("joined"), 18_000, True, Leaf(1), Leaf(0))
    rule = PolicyTree(
        Split(at("income"), 20_000, True, left, right), encoding, ("control", "treat")
    )
    with tempfile.TemporaryDirectory() as folder:
        write_table(table, Path(folder, "in.csv"))
        rule.save(Path(folder, "rule.json"))
        size = Path(folder, "in.csv").stat().st_size
        command = ["-m", "grovr", "apply", "rule.json", "in.csv", "--out", "out.csv"]
        applying = seconds(command, folder, 3)
        print(f"{rows:,} rows, {size / 1e6:.0f} MB\n")
        print("| Process | Wall, s | CPU, s | `apply` ÷ this, wall | CPU |\n|---|---|---|---|---|")
        print("| `grovr apply` | {:.2f} | {:.2f} | | |".format(*applying))
        for name, code in COPIES.items():
            copying = seconds(["-c", code], folder, 1 if "pandas" in name else 3)
            figures = " | ".join(f"{x:.2f}" for x in (*copying, *(applying / copying)))
            print(f"| {name} | {figures} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
