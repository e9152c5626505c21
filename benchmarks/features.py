"""Processor seconds for each feature, through Python and the command line, as the rows grow.

    python benchmarks/features.py [--rows 2000 20000 200000] [--only PATTERN] [--no-commands]

Forests have 50 trees, or 10 where grf's own code grows them, and predict for 1,000 rows. Python
times leave out imports and compiling; a command's is its whole process. A star marks a time that
grew over 1.5 times as fast as the rows.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import chdir
from functools import cached_property, partial

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

import grovr
import grovr_bridge
from grovr import represent
from grovr.data import Encoding, read_table, write_table
from grovr.report import write_report

TREES, GRF_TREES, WARM_UP_ROWS = 50, 10, 1500
STEEPEST, TOO_SHORT_TO_JUDGE = 1.5, 0.05
SMALL = {"num_trees": TREES, "seed": 1, "progress": False}
MONTHS = {"failure_times": np.arange(0, 361, 30)}
COVARIATES = "--covariates x*,region"
FIT = f"people.csv {COVARIATES} --treatment w --num-trees {TREES}"
SCORED = "people.csv --rule rule.json --scores control,treated"


def people(rows):
    """Skewed, counted, categorical and partly missing covariates, and columns for every design."""
    rng = np.random.default_rng(rows)
    table = pd.DataFrame(
        {f"x{j}": rng.lognormal(0, 0.3 * j + 0.2, rows).round(3) for j in range(8)}
    )
    table = table.assign(x8=rng.poisson(3, rows), x9=rng.integers(18, 90, rows))
    table = table.assign(region=rng.choice(list("NSEW"), rows), sex=rng.choice(["f", "m"], rows))
    effect = np.where((table.x9 > 40) & (table.x1 < 1.4), 1.2, -0.4)
    untreated = np.log(table.x0) + rng.standard_t(5, rows)
    w, arm = rng.integers(0, 2, rows), rng.choice(["none", "call", "visit"], rows)
    chose = 1 * (rng.random(rows) < expit(3 * np.log(table.x0)))
    life, seen = rng.exponential(400 * np.exp(w * effect / 2)), rng.uniform(100, 1500, rows)
    y, kept = untreated + w * effect, rng.random(rows) < np.where(table.x9 > 70, 0.6, 0.95)
    return table.assign(
        x2=table.x2.mask(rng.random(rows) < 0.1),
        person=np.arange(rows),
        school=np.arange(rows) // 25,
        w=w,
        y=y,
        control=2 * y * (1 - w),
        treated=2 * y * w,
        took=w * (rng.random(rows) < 0.7),
        chose=chose,
        followed=(untreated + chose * effect).where(kept),
        arm=arm,
        y_arms=untreated + np.select([arm == "call", arm == "visit"], [effect, 0.3]),
        days=np.ceil(np.minimum(life, seen)),
        died=1 * (life < seen),
    )


class Inputs:
    """One table and what is made from it, with the files that the commands read."""

    def __init__(self, rows):
        self.rows, self.table = rows, people(rows)
        self.X, self.G = self.table.filter(regex="^x|region"), self.table[["control", "treated"]]
        self.complete = self.X.drop(columns="x2")
        self.table.to_csv("people.csv", index=False)
        self.rule = grovr.learn_policy(self.X[:2000], self.G[:2000], max_share=0.2).tree
        self.rule.save("rule.json")

    def written(self, name):
        write_table(self.table, name)
        return name

    def grow(self, kind, *columns, **options):
        X = self.complete if kind == "ll_regression" else self.X
        data = [X, *(self.table[name] for name in columns)]
        grow = partial(getattr(grovr, f"{kind}_forest"), *data, **SMALL | options)
        tuned = {"ll_lambda": 0.01} if kind == "ll_regression" else {}  # Tuning needs more trees.
        return lambda: grow().predict(X[:1000], **tuned)

    def by_grf(self, kind, *columns, **options):
        return self.grow(kind, *columns, num_trees=GRF_TREES, **options)

    def run(self, **options):
        design = {"treatment": "w", "outcomes": ["y"], "covariates": list(self.X)} | options
        return partial(grovr.run_study, self.table, **design, **SMALL)

    @cached_property
    def forest(self):
        return grovr.causal_forest(self.X, self.table.y, self.table.w, **SMALL)

    @cached_property
    def saved_forest(self):
        self.forest.save("forest.npz")
        return "forest.npz"

    @cached_property
    def study(self):
        return self.run(propensity=0.5, protected=["sex"], out="study")()

    @cached_property
    def embeddings(self):
        rng = np.random.default_rng(1)
        strengths = sparse.random_array((self.rows, 64), density=0.05, rng=rng)
        vectors = strengths @ rng.normal(size=(64, 32)) + rng.normal(0, 0.02, (self.rows, 32))
        np.save("embeddings.npy", vectors.astype(np.float32))
        return vectors.astype(np.float32)

    @cached_property
    def dictionary(self):
        trained = represent.train_sae(self.embeddings, atoms=64, k=4, steps=200)
        trained.save("dictionary.npz")
        return trained


def scored_estimator(d):
    forest, y = grovr.CausalForestEstimator(num_trees=TREES, random_state=1), d.table[["y", "w"]]
    return lambda: forest.fit(d.X, y).score(d.X, y)


def drawn(plot):
    return lambda: plot().figure.savefig("figure.png")


def letters(texts):
    """Stands in for a model, whose own time is not grovr's."""
    return np.array([[len(text), text.count("N")] for text in texts])


# A name; a function that prepares from the inputs, untimed, and returns what to time; a command.
FEATURES = [
    ("Read CSV", lambda d: partial(read_table, "people.csv"), None),
    ("Read Parquet", lambda d: partial(read_table, d.written("people.parquet")), None),
    ("Write CSV", lambda d: partial(d.written, "copy.csv"), None),
    ("Write Excel", lambda d: partial(d.written, "people.xlsx"), None),
    ("Read Excel", lambda d: partial(read_table, "people.xlsx"), None),
    ("Encode", lambda d: lambda: Encoding.fit(d.X).transform(d.X), None),
    (
        "Matrix to R and back",
        lambda d: partial(grovr_bridge.call, "base::identity", d.X.iloc[:, :10].to_numpy(float)),
        None,
    ),
    ("Causal forest", lambda d: d.grow("causal", "y", "w"), f"ate {FIT} --outcome y"),
    ("Instrumental forest", lambda d: d.grow("instrumental", "y", "took", "w"), None),
    ("Regression forest", lambda d: d.grow("regression", "y"), None),
    ("Boosted forest", lambda d: d.grow("boosted_regression", "y", boost_steps=2), None),
    ("Probability forest", lambda d: d.grow("probability", "arm"), None),
    (
        "Causal survival forest",
        lambda d: d.grow("causal_survival", "days", "w", "died", horizon=360, **MONTHS),
        None,
    ),
    ("Survival forest", lambda d: d.grow("survival", "days", "died", **MONTHS), None),
    (
        "Multi-arm forest (grf's)",
        lambda d: d.by_grf("multi_arm_causal", "y_arms", "arm", y_hat=0, w_hat=[1 / 3] * 3),
        None,
    ),
    ("Quantile forest (grf's)", lambda d: d.by_grf("quantile", "y"), None),
    (
        "Multi-regression forest (grf's)",
        lambda d: d.by_grf("multi_regression", ["y", "y_arms"]),
        None,
    ),
    (
        "Linear-model forest (grf's)",
        lambda d: d.by_grf("lm", "y", ["w", "chose"], y_hat=0, w_hat=[0.5, 0.5]),
        None,
    ),
    ("Local linear forest (grf's)", lambda d: d.by_grf("ll_regression", "y"), None),
    (
        "Predict with variances",
        lambda d: partial(grovr.load_forest(d.saved_forest).predict, d.X, estimate_variance=True),
        "forest predict forest.npz people.csv --variance --out effects.csv",
    ),
    ("Average effect", lambda d: d.forest.average_treatment_effect, None),
    ("Calibration test", lambda d: d.forest.test_calibration, None),
    ("Linear projection", lambda d: partial(d.forest.best_linear_projection, d.complete), None),
    ("Plot a forest's effects", lambda d: drawn(partial(d.forest.plot_effects, "x9")), None),
    ("Estimator: fit and score", scored_estimator, None),
    (
        "RATE",
        lambda d: partial(grovr.rank_average_treatment_effect_fit, d.G, d.X.x9),
        f"rate {FIT} --outcome y --propensity 0.5",
    ),
    (
        "Qini curve",
        lambda d: partial(grovr.maq, d.X.x0, 1, d.G, R=200),
        f"qini {FIT} --outcome y --propensity 0.5",
    ),
    (
        "Depth-2 search",
        lambda d: partial(grovr.policy_tree, d.X, d.G),
        f"tree people.csv {COVARIATES} --rewards control,treated",
    ),
    ("… under a budget", lambda d: partial(grovr.policy_tree, d.X, d.G, max_share=0.2), None),
    (
        "… under a cap on a gap",
        lambda d: partial(grovr.policy_tree, d.X, d.G, max_gap=0.002, protected=d.table.sex),
        None,
    ),
    (
        "Hybrid tree of depth 4",
        lambda d: partial(grovr.hybrid_policy_tree, d.X, d.G, depth=4),
        None,
    ),
    ("Learn and judge a rule", lambda d: partial(grovr.learn_policy, d.X, d.G), None),
    ("… within a budget", lambda d: partial(grovr.learn_policy, d.X, d.G, max_share=0.2), None),
    (
        "Evaluate a rule",
        lambda d: partial(grovr.evaluate_policy, {"rule": d.rule}, d.G, X=d.X),
        f"evaluate {SCORED}",
    ),
    (
        "Audit",
        lambda d: partial(grovr.audit_fairness, d.rule, d.G, d.table[["sex", "region"]], X=d.X),
        f"audit {SCORED} --protected sex,region",
    ),
    (
        "Apply, with a lottery",
        lambda d: partial(d.rule.apply, d.table, places=d.rows // 5, draw_by="person"),
        "apply rule.json people.csv --draw-by person --out decisions.csv",
    ),
    (
        "Explain",
        lambda d: partial(d.rule.explain, d.X, row=7),
        "explain rule.json people.csv --id person=7",
    ),
    (
        "NEXIS",
        lambda d: partial(grovr.nexis, d.X, d.table.y, d.table.w),
        "nexis people.csv --treatment w --outcome y --candidates x*,region",
    ),
    (
        "Study: a trial, audited and saved",
        lambda d: lambda: d.study,
        f"study {FIT} --outcomes y --propensity 0.5 --protected sex --out by-command",
    ),
    (
        "Study: confounding and drop-out",
        lambda d: d.run(treatment="chose", outcomes=["followed"]),
        None,
    ),
    (
        "Study: three arms and a budget",
        lambda d: d.run(
            **{"treatment": "arm", "outcomes": ["y_arms"], "control": "none"},
            **{"propensity": "equal", "price": {"call": 2, "visit": 9}, "budget": 1},
        ),
        None,
    ),
    (
        "Study: a censored time",
        lambda d: d.run(outcomes=["days"], event={"days": "died"}, horizon=365, propensity=0.5),
        None,
    ),
    (
        "Study: strata, take-up and subgroups",
        lambda d: d.run(strata="school", received="took", subgroups=["sex", "region"]),
        None,
    ),
    ("Report", lambda d: partial(write_report, d.study.results, "drawn"), "report study"),
    ("Load a study", lambda d: d.study and partial(grovr.load_study, "study"), None),
    (
        "Plan a trial",
        lambda d: partial(grovr.plan_trial, d.study, effect=0.1),
        "plan study --effect 0.1",
    ),
    (
        "Embed texts",
        lambda d: partial(represent.embed, represent.Texts(d.table.region), letters),
        None,
    ),
    ("Train a dictionary, 200 steps", lambda d: d.embeddings.size and (lambda: d.dictionary), None),
    (
        "Encode with a dictionary",
        lambda d: partial(d.dictionary.encode, d.embeddings),
        "represent encode dictionary.npz embeddings.npy --out codes.npz",
    ),
    (
        "NEXIS on sparse codes",
        lambda d: partial(grovr.nexis, d.dictionary.encode(d.embeddings), d.table.y, d.table.w),
        None,
    ),
    ("E-value", lambda d: partial(grovr.evalue.rr, 2, 1.5, 3), "evalue rr 2 1.5 3"),
    ("`--help`", None, "--help"),
]


def in_python(prepare, inputs):
    work, started = prepare(inputs), time.process_time()
    work()
    return time.process_time() - started


def in_shell(command, compiled):
    line, before = [sys.executable, "-m", "grovr", *command.split()], children_seconds()
    environment = os.environ | {"NUMBA_DEBUG_CACHE": "1"}
    done = subprocess.run(line, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"grovr {command}\n{done.stderr}")
    if "[cache] data saved" in done.stdout:
        compiled.add(command)
    return children_seconds() - before


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(features, rows, commands, compiled):
    """Each feature's seconds in Python and as a command. They are also printed as they come."""
    times = []
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        inputs = Inputs(rows)
        for name, prepare, command in features:
            called = prepare and in_python(prepare, inputs)
            times.append((called, commands and command and in_shell(command, compiled)))
            print(rows, name, *(f"{t:.3f}" for t in times[-1] if t), file=sys.stderr, flush=True)
    return times


def cells(times, sizes):
    for position, taken in enumerate(times):
        if not taken:
            yield ""
            continue
        allowed = STEEPEST * sizes[position] / sizes[position - 1] * times[position - 1]
        steep = position and taken > max(allowed, TOO_SHORT_TO_JUDGE)
        yield f"{taken:.{3 if taken < 0.1 else 2 if taken < 10 else 0}f}" + "\\*" * steep


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000, 20_000, 200_000])
    parser.add_argument("--only", default="", help="a regular expression for the features' names")
    parser.add_argument("--no-commands", dest="commands", action="store_false")
    arguments, compiled = parser.parse_args(), set()
    os.environ["MPLBACKEND"] = "agg"
    warnings.simplefilter("ignore", grovr.GrovrWarning)
    features = [feature for feature in FEATURES if re.search(arguments.only, feature[0])]
    measure(features, WARM_UP_ROWS, False, compiled)
    runs = [measure(features, rows, arguments.commands, compiled) for rows in arguments.rows]
    titles = [f"{way}, {rows:,}" for way in ("Python", "Command") for rows in arguments.rows]
    print(f"| Feature | {' | '.join(titles)} |\n|---{'|---:' * len(titles)}|")
    for (name, _, _), *by_size in zip(features, *runs, strict=True):
        row = [cell for way in zip(*by_size, strict=True) for cell in cells(way, arguments.rows)]
        print(f"| {name} | {' | '.join(row)} |")
    print(f"\nCommands that compiled code: {sorted(compiled) or 'none'}")


if __name__ == "__main__":
    main()
