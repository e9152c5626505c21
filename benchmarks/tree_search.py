"""The native tree search beside policytree and fastpolicytree, and on its own at scale.

    python benchmarks/tree_search.py [peers] [budget] [scale] [refits]

With no argument it prints every table, in about five minutes. fastpolicytree is installed from
CRAN into a library of its own. Times are processor seconds, which other work on the machine
disturbs less than a clock's. Ours are through `grovr.policy_tree`, the median of a few runs after
compiling, and but for `scale` on one thread, as the R packages are. Those are run once.
"""

import argparse
import statistics
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np

import grovr
from grovr.policy.search import Searcher
from grovr_bridge.installation import find_r
from grovr_bridge.library import install

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from search.peer import Case, fit_in_r

# The effect of treatment. Noise of standard deviation 2 is added, as in doubly robust scores.
SIGNALS = {
    "none": lambda X: 0.0,
    "depth-2 rule": lambda X: np.where((X[:, 0] > 0) & (X[:, 1] > -0.5), 1, -0.35),
    "depth-1 rule": lambda X: np.where(X[:, 0] > 0, 0.8, -0.35),
    "constant": lambda X: 0.3,
}
WITH_AND_WITHOUT = ("none", "depth-2 rule")
# Rows, columns, their kind, actions, depth, leaf size, and the peer.
CONTESTS = [
    (5_000, 10, "continuous", 2, 2, 1, "policytree"),
    (10_000, 20, "continuous", 2, 2, 1, "fastpolicytree"),
    (10_000, 20, "continuous", 2, 2, 100, "fastpolicytree"),
    (5_000, 10, "continuous", 3, 2, 1, "fastpolicytree"),
    (20_000, 30, "seven levels", 2, 2, 1, "fastpolicytree"),
    (500, 10, "continuous", 2, 3, 1, "fastpolicytree"),
    (5_000, 15, "seven levels", 2, 3, 1, "fastpolicytree"),
]


def draw(rows, columns, signal, kind="continuous", actions=2):
    rng = np.random.default_rng(2024)
    X = rng.normal(size=(rows, columns))
    if kind == "seven levels":
        X = rng.integers(-3, 4, X.shape).astype(float)
    elif kind == "mixed":
        X[:, 3::3], X[:, 4::3] = X[:, 3::3] > 0, X[:, 4::3].round()
        X[:, 2:6:3][rng.random((rows, 2)) < 0.1] = np.nan
    rewards = rng.normal(scale=2**0.5, size=(rows, actions))
    rewards[:, 1] += SIGNALS[signal](X)
    return X, rewards


def timed(X, rewards, runs=7, threads=1, **options):
    seconds = []
    for _ in range(runs):
        started = time.process_time()
        tree = grovr.policy_tree(X, rewards, engine="native", threads=threads, **options)
        seconds.append(time.process_time() - started)
    return statistics.median(seconds), tree


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells):
    print()
    show(*cells)
    show(*["---"] * len(cells))


def install_fastpolicytree():
    r = find_r()
    library = r.library.with_name(f"{r.library.name}-benchmarks")
    if not (library / "fastpolicytree").is_dir():
        library.mkdir(parents=True, exist_ok=True)
        if install(Path(__file__).resolve().with_suffix(".lock"), [library]):
            sys.exit("fastpolicytree could not be installed.")
    return library


def peers():
    library = install_fastpolicytree()
    heading("Problem", "Signal", "grovr", "Peer", "Peer's time", "Ratio", "Reward")
    for rows, columns, kind, actions, depth, size, peer in CONTESTS:
        name = f"Depth {depth}, {rows:,} × {columns}, {kind}"
        name += f", {actions} actions" * (actions > 2) + f", leaves of {size}" * (size > 1)
        for signal in WITH_AND_WITHOUT:
            X, rewards = draw(rows, columns, signal, kind, actions)
            ours, tree = timed(X, rewards, depth=depth, min_node_size=size)
            [(theirs, smallest, given)] = fit_in_r([Case(X, rewards, size, depth)], peer, [library])
            lead = tree.reward - rewards[np.arange(rows), given].mean()
            reward = "equal" if abs(lead) < 1e-12 else f"ours {lead:+.1e}"
            reward += f"; the peer has a leaf of {smallest}" * (smallest < size)
            times = (f"{ours:.4f}", peer, f"{theirs:.2f}")
            show(name, signal, *times, f"{theirs / ours:,.1f}×", reward)


def budget():
    heading("Signal", "No cap", "`max_share=0.2`", "Ratio", "Gap, 2 groups", "Gap, 5 groups")
    for signal in SIGNALS:
        X, rewards = draw(10_000, 20, signal)
        proxy = X[:, 0] + np.random.default_rng(1).normal(size=len(X))
        free, capped = timed(X, rewards)[0], timed(X, rewards, max_share=0.2)[0]
        gaps = []
        for edges in ([0], [-1.2, -0.4, 0.4, 1.2]):
            seconds, tree = timed(X, rewards, 1, max_gap=0.05, protected=np.digitize(proxy, edges))
            short = "" if tree.exact else f", within {tree.bound - tree.reward:.4f}"
            gaps.append(f"{seconds:.3f}{short}")
        show(signal, f"{free:.3f}", f"{capped:.3f}", f"{capped / free:.1f}×", *gaps)


def scale():
    sizes = ("100,000 × 20", "1,000,000 × 20")
    heading("Signal", *sizes, "Ratio", "Peak memory / input")
    for signal in SIGNALS:
        small, _ = timed(*draw(100_000, 20, signal), runs=3)
        X, rewards = draw(1_000_000, 20, signal)
        tracemalloc.start()  # Kernels allocate nothing, so this sees all the search's memory.
        large, _ = timed(X, rewards, runs=1)
        memory = tracemalloc.get_traced_memory()[1] / (X.nbytes + rewards.nbytes)
        tracemalloc.stop()
        show(signal, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}×", f"{memory:.1f}×")


def refits():
    """Processor time for one refit on a random half of the rows, on one thread."""
    heading("Half of", "Leaf size", "Search", *SIGNALS)
    searches = {
        "depth 1": {"depth": 1},
        "depth 2": {"depth": 2},
        "depth 2, `max_share=0.2`": {"depth": 2, "max_share": 0.2},
    }
    for rows, columns, size, runs in ((5_000, 15, 50, 40), (60_000, 30, 600, 3)):
        searchers = [Searcher(*draw(rows, columns, signal, "mixed")) for signal in SIGNALS]
        rng = np.random.default_rng(1)
        halves = [rng.permutation(rows)[: rows // 2] for _ in range(runs)]
        for name, options in searches.items():
            cells = []
            for searcher in searchers:
                started = time.process_time()
                for half in halves:
                    searcher.fit(rows=half, min_node_size=size, threads=1, **options)
                cells.append(f"{(time.process_time() - started) / runs * 1000:.1f} ms")
            show(f"{rows:,} × {columns}", size, name, *cells)


if __name__ == "__main__":
    tables = {table.__name__: table for table in (peers, budget, scale, refits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", choices=tables)
    chosen = parser.parse_args().tables or tables
    X, rewards = draw(600, 4, "depth-2 rule")
    timed(X, rewards, 1, depth=3)
    timed(X, rewards, 1, max_gap=0.02, protected=np.digitize(X[:, 0], [-1, 0, 1]))
    Searcher(X, rewards).fit(2, np.arange(500), max_share=0.1)
    for name in chosen:
        tables[name]()
