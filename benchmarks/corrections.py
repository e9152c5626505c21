"""grf's own answer beside grovr's, on the inputs where they differ on purpose.

python benchmarks/corrections.py [--runs 200] [PART ...]
"""

import argparse
import time
import warnings

import numpy as np
from scipy.special import expit

import grovr
from grovr_bridge import call, hold

SMALL = {"num_trees": 100, "num_threads": 1}


def streams(runs):
    # grf seeds tree i with seed + i.
    return ((np.random.default_rng(run), {"seed": 1000 * run, **SMALL}) for run in range(runs))


def covers(estimate, truth):
    low, high = estimate.conf_int()
    return low < truth < high


def own_average(handle, **options):
    return grovr.Estimate(*call("grf::average_treatment_effect", handle, **options))


def treated(runs):
    """Coverage of the effect in one arm: 60 clusters of 15, with effects of −2 or 2."""
    found, school = [], np.repeat(np.arange(60), 15)
    for rng, options in streams(runs):
        wealth, W = rng.normal(size=60)[school], rng.integers(0, 2, 900)
        Y = 2 * np.sign(wealth) * W + rng.normal(size=900)
        forest = grovr.causal_forest(wealth[:, None], Y, W, w_hat=0.5, clusters=school, **options)
        for target in ("treated", "control"):
            ours = forest.average_treatment_effect(target_sample=target)
            found.append(
                [covers(own_average(forest.handle, target_sample=target), 0), covers(ours, 0)]
            )
    return "grf {:.1%}, grovr {:.1%}".format(*np.mean(found, axis=0))


def difference(runs):
    """Coverage of the difference between two groups that share 60 clusters."""
    found, school = [], np.repeat(np.arange(60), 15)
    for rng, options in streams(runs):
        X, W = rng.normal(size=(900, 2)), rng.integers(0, 2, 900)
        Y = W * (2 * rng.normal(size=60)[school] + (high := X[:, 0] > 0)) + rng.normal(size=900)
        forest = grovr.causal_forest(X, Y, W, w_hat=0.5, clusters=school, **options)
        one, other = (forest.average_treatment_effect(subset=rows) for rows in (high, ~high))
        gap = one - other
        found.append([covers(gap, 1), gap.std_err, np.hypot(one.std_err, other.std_err)])
    return "{:.1%}, SE {:.3f} against {:.3f} as if independent".format(*np.mean(found, axis=0))


def confounding(runs):
    """Twelve linear confounders and no effect, 2,000 rows: flagged, then bias and coverage."""
    lines = []
    for strength in (0.8, 0):
        found = []
        for rng, options in streams(runs):
            X = rng.normal(size=(2000, 12))
            health = X.sum(axis=1) / 12**0.5
            W = rng.random(2000) < expit(strength * health)
            Y = 1.5 * health + rng.normal(size=2000)
            own = grovr.causal_forest(X, Y, W, **options).average_treatment_effect()
            best = own.corrected or own
            found.append(
                [best is not own, own.estimate, covers(own, 0), best.estimate, covers(best, 0)]
            )
        means = np.mean(found, axis=0)
        lines.append("flagged {:.1%}; grf {:.2f}, {:.0%}; corrected {:.2f}, {:.0%}".format(*means))
    return f"confounded: {lines[0]}\n  randomised: {lines[1]}"


def small_cluster(runs):
    """Bias with equalised clusters, 40 of 50 rows and one smaller, and no effect."""
    lines = []
    for size in (1, 3, 4, 8):
        found, clusters = [], np.r_[np.arange(2000) // 50, [40] * size]
        for rng, options in streams(runs // 5):
            X, options = rng.normal(size=(len(clusters), 3)), options | {"clusters": clusters}
            W = 1.0 * (rng.random(len(X)) < np.where(X[:, 0] > 0, 0.75, 0.25))
            Y, options["equalize_cluster_weights"] = (
                2 * (X[:, 0] > 0) + rng.normal(size=len(X)),
                True,
            )
            own = own_average(hold("grf::causal_forest", X, Y, W, **options))
            ours = grovr.causal_forest(X, Y, W, **options).average_treatment_effect()
            found.append([own.estimate, ours.estimate])
        lines.append("{} rows: grf {:.2f}, grovr {:.2f}".format(size, *np.mean(found, axis=0)))
    return "; ".join(lines)


def local_linear(runs):
    """Test error with enable_ll_split, for steep lines and one interaction, 600 × 5."""

    def truth(X):
        return 10 * np.sin(np.pi * X[:, 1] * X[:, 2]) + 20 * X[:, 0] + 10 * X[:, 3]

    found = []
    for rng, options in streams(runs // 20):
        X, new = rng.random((2, 600, 5))
        Y, options["enable_ll_split"] = truth(X) + rng.normal(size=600), True
        own = hold("grf::ll_regression_forest", X, Y, **options)
        theirs = call("grf::predict.ll_regression_forest", own, new, ll_lambda=0.01)
        ours = grovr.ll_regression_forest(X, Y, **options).predict(new, ll_lambda=0.01)
        found.append([np.mean((p["predictions"] - truth(new)) ** 2) for p in (theirs, ours)])
    return "grf {:.2f}, grovr {:.2f}".format(*np.mean(found, axis=0))


def calibration(_):
    """Processor seconds for test_calibration with eight clusters."""
    lines = []
    for rng, options in streams(1):
        for rows in (4000, 8000, 16000):
            X, W, clusters = (
                rng.normal(size=(rows, 2)),
                rng.integers(0, 2, rows),
                np.arange(rows) % 8,
            )
            Y = W * X[:, 0] + rng.normal(size=rows)
            forest = grovr.causal_forest(X, Y, W, w_hat=0.5, clusters=clusters, **options)
            handle, start = forest.handle, time.process_time()
            theirs = call("grf::test_calibration", handle)
            middle, ours = time.process_time(), forest.test_calibration()
            end, gap = time.process_time(), np.abs(ours.to_numpy()[:, :4] - theirs).max()
            lines.append(
                f"{rows:,}: grf {middle - start:.2f}, grovr {end - middle:.3f}, {gap:.0e} apart"
            )
    return "; ".join(lines)


PARTS = {
    f.__name__: f
    for f in (treated, difference, confounding, small_cluster, local_linear, calibration)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", grovr.GrovrWarning)
    for name in arguments.parts or PARTS:
        print(f"{PARTS[name].__doc__}\n  {PARTS[name](arguments.runs)}", flush=True)
