"""The native forests beside grf: time, memory, threads, scale and compiling.

    python benchmarks/forests.py speed [DESIGN ...] [--trees N] [--hillstrom FILE]
    python benchmarks/forests.py kinds | memory | threads | scale | compiling
    python benchmarks/forests.py identity [--cases N]

Times are processor seconds on one thread, except in `threads`, which needs a quiet machine.
"""

import argparse
import os
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import grovr
from grovr.forests import native
from grovr.parity.engines import NATIVE_KINDS, from_both_engines
from grovr_bridge import call

ONE_THREAD = {"seed": 1, "num_threads": 1, "progress": False}
FEW_TREES = 200  # The fewest at which grf's nuisance forests have their usual quarter.


def trial(X, rng, **design):
    known = np.nan_to_num((X[:, :3] - np.nanmean(X[:, :3], 0)) / np.nanstd(X[:, :3], 0))
    W = 1.0 * (rng.random(len(X)) < 1 / (1 + np.exp(-0.4 * known[:, 2])))
    Y = known[:, 1] + W * np.maximum(known[:, 0], 0) + rng.normal(size=len(X))
    return {"X": X, "Y": Y, "W": W, **design}


def continuous(rows, columns, *, missing=0.0, surveyed=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    if missing:
        X[rng.random(X.shape) < missing] = np.nan
    if not surveyed:
        return trial(X, rng)
    weights, clusters = rng.lognormal(0, 0.5, rows), rng.integers(0, rows // 20, rows)
    return trial(X, rng, sample_weights=weights, clusters=clusters)


def survey(rows=4000):
    """Twenty answers on seven-point scales, and twenty indicators."""
    rng = np.random.default_rng(0)
    indicators = rng.random((rows, 20)) < rng.uniform(0.05, 0.5, 20)
    return trial(np.c_[rng.integers(1, 8, (rows, 20)), indicators].astype(float), rng)


def hillstrom(path):
    table = pd.read_csv(path).query("segment != 'Womens E-Mail'")
    X = pd.get_dummies(table.iloc[:, :8]).to_numpy(float)
    treated = table["segment"] == "Mens E-Mail"
    return {"X": X, "Y": table["visit"].to_numpy(float), "W": treated.to_numpy(float)}


DESIGNS = {
    "small": partial(continuous, 5000, 15),
    "large": partial(continuous, 50_000, 20),
    "survey": survey,
    "missing": partial(continuous, 5000, 15, missing=0.1),
    "clustered": partial(continuous, 5000, 15, surveyed=True),
    "wide": partial(continuous, 2000, 300),
}


def timed(function, *arguments, clock=time.process_time, **options):
    start = clock()
    result = function(*arguments, **options)
    return clock() - start, result


def warm_up():
    for engine in ("r", "native"):
        forest = grovr.causal_forest(**continuous(200, 3), num_trees=50, engine=engine)
        forest.predict(estimate_variance=True)


def show(**row):
    figures = (f"{k} {v:.3g}" if isinstance(v, float) else f"{k} {v}" for k, v in row.items())
    print(", ".join(figures), flush=True)


def speed(given):
    """`causal_forest` with its nuisances: the usual 2,000 trees or, where grf is too slow, 200."""
    warm_up()
    designs = DESIGNS | (
        {"hillstrom": partial(hillstrom, given.hillstrom)} if given.hillstrom else {}
    )
    for name in given.designs or designs:
        data = designs[name]()
        grow = partial(timed, grovr.causal_forest, **data, **ONE_THREAD)
        new = np.random.default_rng(1).permuted(data["X"], axis=0)
        trees = given.trees or (2000 if len(new) <= 5000 else FEW_TREES)
        seconds, predicting, results = {}, {}, []
        for engine in ("r", "native"):
            seconds[engine], forest = grow(num_trees=trees, engine=engine)
            predicting[engine], predictions = timed(forest.predict, new, num_threads=1)
            results.append(pd.concat([forest.predict(num_threads=1), predictions]))
            forest.free()
        show(
            design=name,
            trees=trees,
            identical=results[0].equals(results[1]),
            grf=seconds["r"],
            native=seconds["native"],
            ratio=seconds["r"] / seconds["native"],
            new_rows_ratio=predicting["r"] / predicting["native"],
        )


def kinds(_):
    """The other forests, with their nuisances, on 3,000 rows by 15 columns."""
    X, Y, W = continuous(3000, 15).values()
    rng = np.random.default_rng(1)
    arms, Z = np.digitize(Y, [-0.5, 1]), np.where(rng.random(len(Y)) < 0.8, W, 1 - W)
    event, censoring = rng.exponential(np.exp(Y / 4)), rng.exponential(4, len(Y))
    times, seen = np.minimum(event, censoring).round(2), 1.0 * (event < censoring)
    for kind, (data, options) in {
        "regression_forest": ((Y,), {}),
        "instrumental_forest": ((Y, W, Z), {}),
        "probability_forest": ((arms,), {}),
        "survival_forest": ((times, seen), {}),
        "causal_survival_forest": ((times, W, seen), {"horizon": 1.5}),
        "multi_arm_causal_forest": ((Y, rng.integers(0, 3, len(Y))), {}),
    }.items():
        grow = partial(timed, getattr(grovr, kind), X, *data, **options, **ONE_THREAD)
        grow(num_trees=50)
        (ours, forest), (theirs, other) = (
            grow(num_trees=FEW_TREES, engine=e) for e in ("auto", "r")
        )
        identical = forest.predict().equals(other.predict())
        show(kind=kind, identical=identical, grf=theirs, auto=ours, ratio=theirs / ours)


def identity(given):
    """Whole forests, predictions and splits, on random awkward cases. Every tenth is large."""
    for number, kind in enumerate(NATIVE_KINDS, 1):
        compared, different = 0, []
        for seed in range(100_000 * number, 100_000 * number + given.cases):
            large = seed % 10 == 0 and "survival" not in kind
            pairs = from_both_engines(kind, seed, 6000 if large else 500).values()
            compared += bool(pairs)
            if not all(call("base::identical", *pair)[0] for pair in pairs):
                different.append(seed)
        show(kind=kind, compared=compared, both_refused=given.cases - compared, different=different)


def memory(_):
    """Megabytes of a kept causal forest of 2,000 trees, with its training data, and compact."""
    for name in ("small", "survey"):
        forest = grovr.causal_forest(**DESIGNS[name](), **ONE_THREAD, engine="native")
        ours = len(pickle.dumps(forest.native)) + call("utils::object.size", forest.handle)[0]
        compact = len(forest.compact().to_bytes())
        theirs = call("utils::object.size", forest.native.whole(forest.handle))[0]
        show(
            design=name,
            grf=theirs / 1e6,
            native=ours / 1e6,
            ratio=theirs / ours,
            compact=compact / 1e6,
        )


def threads(_):
    """Wall-clock seconds, the best of three."""
    warm_up()
    for name, trees in (("small", 2000), ("large", 400)):
        options = DESIGNS[name]() | ONE_THREAD | {"num_trees": trees, "clock": time.perf_counter}
        grow = partial(timed, grovr.causal_forest, **options)
        one, two = np.min([[grow(num_threads=n)[0] for n in (1, 2)] for _ in range(3)], axis=0)
        show(design=name, one_thread=one, two_threads=two, ratio=one / two)


def scale(_):
    """A causal forest on 25 columns that keeps no trees. `start` includes the first batch."""
    for rows, trees, cores in ((1000, 2, 1), (100_000, 300, 1), (10**6, 30, 1), (10**6, 8, 2)):
        X, Y, W = continuous(rows, 25).values()
        marks = [(0, time.process_time())]

        def note(count, marks=marks):
            marks.append((marks[-1][0] + count, time.process_time()))

        growing = native.Growing(seed=1, num_trees=trees, threads=cores, on_trees=note)
        native.causal(X, Y, W, 0.0, 0.5, growing)
        if rows > 1000:  # That one compiles.
            count, seconds = np.subtract(marks[-1], marks[1])
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
            start = marks[1][1] - marks[0][1]
            show(rows=rows, threads=cores, start=start, each_tree=seconds / count, peak_gib=peak)


FIRST_FOREST = """
import time, numpy as np
from grovr.forests import native
X, start = np.random.default_rng(0).random((200, 3)), time.process_time()
native.causal(X, X[:, 0], X[:, 1], 0, 0.5, native.Growing(seed=1, num_trees=50), variance=True)
print(time.process_time() - start)
"""


def compiling(_):
    """A small forest with variances, in a new process with an empty cache, and then in another."""
    with tempfile.TemporaryDirectory() as cache:
        command, env = [sys.executable, "-c", FIRST_FOREST], os.environ | {"NUMBA_CACHE_DIR": cache}
        first, later = (float(subprocess.check_output(command, env=env)) for _ in range(2))
    show(first_use=first, later_use=later)


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (speed, kinds, identity, memory, threads, scale, compiling)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("designs", nargs="*")
    parser.add_argument("--hillstrom", type=Path)
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--trees", type=int)
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
