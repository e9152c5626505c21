"""Times reading a file, applying a rule and auditing it, beside pandas where it does the same.

Usage: python benchmarks/reading_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from contextlib import chdir

import numpy as np
import pandas as pd
from click.testing import CliRunner

from grovr import policy_tree
from grovr.cli.main import main
from grovr.data import read_table, simulate_community

READERS = {"csv": pd.read_csv, "parquet": pd.read_parquet, "dta": pd.read_stata}
COMMANDS = {
    "`apply`, CSV to CSV": "apply rule.json people.csv --out out.csv",
    "`audit`, three attributes and their pairs": "audit people.csv --rule rule.json "
    "--scores control,treated --protected ethnicity,gender,age",
}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """The least processor time of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        work(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def shell(command: str) -> None:
    assert CliRunner().invoke(main, command.split()).exit_code == 0


def beside_pandas(name: str, file: str) -> None:
    peer = READERS[file.rpartition(".")[2]]
    print(f"| {name} | {seconds(read_table, file):.3f} | {seconds(peer, file):.3f} |")


def compare() -> None:
    rng = np.random.default_rng(0)
    print("| Task | grovr, s | pandas, s |\n|---|---|---|")
    for rows in (2000, 200_000):
        people = simulate_community(rows).assign(control=rng.normal(size=rows))
        gain = (people.deprivation > 4) * (people.loneliness > 3) - 0.4
        people["treated"] = people.control + gain + rng.normal(size=rows)
        people.to_csv("people.csv", index=False)
        people.to_parquet("people.parquet")
        people.to_stata("people.dta", write_index=False)
        X, Gamma = people[["deprivation", "loneliness"]], people[["control", "treated"]]
        policy_tree(X, Gamma, engine="native").save("rule.json")
        for kind in READERS:
            beside_pandas(f"Read `.{kind}`, {rows:,} × {people.shape[1]}", f"people.{kind}")
        for name, command in COMMANDS.items():
            print(f"| {name}, {rows:,} rows | {seconds(shell, command):.3f} | |")
    wide = pd.DataFrame(rng.normal(size=(200, 5000)).round(4)).add_prefix("x")
    wide.to_csv("wide.csv", index=False)
    beside_pandas("Read `.csv`, 200 × 5,000", "wide.csv")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        compare()
