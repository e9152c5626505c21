"""How often the audit's simultaneous 95% intervals cover every group's true gap at once.

    python benchmarks/fairness_coverage.py [--runs 1000] [--forest-runs 200] [--learnt-runs 300]

Treatment is confounded, the allocation follows a proxy of the group, and effects vary. Scores come
from the true nuisance functions, or in one scenario from a real causal forest. A second table is
for a rule learnt from the audited rows, as in a study, where the treatment does nothing.
"""

import argparse

import numpy as np
import pandas as pd

import grovr
from grovr.fairness.audit import audit_allocation

GROUP_SHARES = [0.5, 0.25, 0.15, 0.1]
FIGURES = ["share_gap", "share_ratio", "gain_gap", "gap_none", "gap_rule", "gap_change"]
FIGURES += ["gap_change_current"]


def draw(rng, rows, clusters=None, weighted=False, arms=2):
    cluster = np.arange(rows) if clusters is None else rng.integers(clusters, size=rows)
    shared = rng.normal(size=(3, cluster.max() + 1))[:, cluster]
    group = rng.choice(4, rows, p=GROUP_SHARES)
    x = 0.25 * group + 0.5 * shared[0] + rng.normal(size=rows)
    z = rng.normal(size=rows)
    return pd.DataFrame(
        {
            "cluster": cluster,
            "group": group,
            "x": x,
            "z": z,
            # The weights follow x, so that ignoring them would miss the truth.
            "weight": np.exp(0.3 * np.tanh(x) + rng.normal(0, 0.4, rows)) if weighted else 1.0,
            "propensity": 0.5 + 0.2 * np.tanh(z),
            "baseline": 0.5 * z - 0.3 * x,
            "effect": 0.2 + 0.6 * np.tanh(x),
            "noise": 0.5 * shared[1] + rng.normal(size=rows),
            "effect_noise": 0.3 * shared[2],
            "action": (x > 0.5).astype(float),
            # A third arm goes by lottery to those passed over, and to a fifth in the data.
            "third": 0.4 * (x <= 0.5) * (arms > 2),
            "third_propensity": 0.2 * (arms > 2),
            "third_effect": 0.3 - 0.5 * np.tanh(x),
        }
    )


def truth(weighted, arms):
    """Each gap from group 0, by brute force on four million rows."""
    people = draw(np.random.default_rng(0), 4_000_000, weighted=weighted, arms=arms)
    gain = people.action * people.effect + people.third * people.third_effect
    current = people.propensity * people.effect + people.third_propensity * people.third_effect
    values = {
        "share_gap": people.action + people.third,
        "gain_gap": gain,
        "gap_none": people.baseline,
        "gap_rule": people.baseline + gain,
        "gap_change": gain,
        "gap_change_current": gain - current,
    }
    totals = pd.DataFrame(values).mul(people.weight, axis=0).groupby(people.group).sum()
    means = totals.div(people.weight.groupby(people.group).sum(), axis=0)
    return (means - means.loc[0]).assign(share_ratio=means.share_gap / means.share_gap[0])[1:]


def by_arm(first, second, arms):
    return np.c_[1 - first - second, first, second][:, :arms]


def covers(rng, true, rows, clusters, weighted, arms, forest):
    people = draw(rng, rows, clusters, weighted, arms)
    e = by_arm(people.propensity, people.third_propensity, arms)
    arm = (rng.random((rows, 1)) > e.cumsum(axis=1)[:, :-1]).sum(axis=1)
    effects = np.c_[np.zeros(rows), people.effect, people.third_effect][:, :arms]
    means, had = people.baseline.to_numpy()[:, None] + effects, np.eye(arms)[arm]
    noise = (people.noise + (arm > 0) * people.effect_noise).to_numpy()
    design = {"sample_weights": people.weight, "clusters": people.cluster if clusters else None}
    if forest:
        X, seed = people[["x", "z", "group"]], int(rng.integers(2**30))
        outcome = (had * means).sum(axis=1) + noise
        fit = grovr.causal_forest(X, outcome, arm, num_trees=200, seed=seed, **design)
        Gamma = fit.double_robust_scores()
    else:
        Gamma = means + had * noise[:, None] / e
    allocation = by_arm(people.action, people.third, arms)
    audit = grovr.audit_fairness(
        allocation, Gamma, people.group, current=e, reference={"group": 0}, **design
    )
    gaps = [(int(group.label), group.figures) for group in audit["group"].groups[1:]]
    # An interval that the audit does not give makes no claim, so it cannot miss.
    return [
        not any(f[name].ci_low > true[name][g] or f[name].ci_high < true[name][g] for g, f in gaps)
        for name in FIGURES
    ]


def covers_when_learnt(rng):
    """Whether every group's gain, and every gap in gain, covers its true value of zero."""
    people = draw(rng, 2000)
    Gamma = 2 * np.eye(2)[rng.integers(2, size=2000)] * people.noise.to_numpy()[:, None]
    policy = grovr.learn_policy(people[["x", "z"]], Gamma, seed=int(rng.integers(2**30)))
    problem, groups = policy.problem, people[["group"]]
    given = {"rule": policy.tree, "matrix": problem.matrix, "reference": {"group": 0}}
    table = audit_allocation(problem.scores, policy.judged, groups, **given).to_frame()
    missed = ((table.ci_low > 0) | (table.ci_high < 0)).groupby("figure").any()
    return ~missed[["gain", "gain_gap"]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--forest-runs", type=int, default=200)
    parser.add_argument("--learnt-runs", type=int, default=300)
    options = parser.parse_args()
    scenarios = {
        "2,000 rows": (2000, None, False, 2, False),
        "300 rows (smallest group 30)": (300, None, False, 2, False),
        "2,000 rows, weights": (2000, None, True, 2, False),
        "2,000 rows, weights, 100 clusters": (2000, 100, True, 2, False),
        "2,000 rows, weights, 20 clusters": (2000, 20, True, 2, False),
        "2,000 rows, three arms and a lottery": (2000, None, False, 3, False),
        "Forest scores, 1,500 rows, weights, 100 clusters": (1500, 100, True, 2, True),
    }
    truths = {kind: truth(*kind) for kind in {scenario[2:4] for scenario in scenarios.values()}}
    print(f"| Scenario | Runs | Monte Carlo SE | {' | '.join(f'`{name}`' for name in FIGURES)} |")
    print("|---" * (len(FIGURES) + 3) + "|")
    for number, (name, scenario) in enumerate(scenarios.items(), 1):
        true, forest = truths[scenario[2:4]], scenario[-1]
        if runs := options.forest_runs if forest else options.runs:
            rng = np.random.default_rng(number)
            hits = np.mean([covers(rng, true, *scenario) for _ in range(runs)], axis=0)
            cells = " | ".join(f"{hit:.1%}" for hit in hits)
            print(
                f"| {name} | {runs:,} | {(0.95 * 0.05 / runs) ** 0.5:.1%} | {cells} |", flush=True
            )
    if runs := options.learnt_runs:
        rng = np.random.default_rng(0)
        gain, gap = np.mean([covers_when_learnt(rng) for _ in range(runs)], axis=0)
        print("\n| Runs | `gain` | `gain_gap` |\n|---|---|---|")
        print(f"| {runs:,} | {gain:.1%} | {gap:.1%} |")


if __name__ == "__main__":
    main()
