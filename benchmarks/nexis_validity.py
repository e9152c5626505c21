"""NEXIS on simulated trials with known truth: false selections, recall, and proxies.

    python benchmarks/nexis_validity.py level stress tails curves confounded recall proxies echoes

Each part prints a Markdown table. `confounded` fits grf's forests, so it needs R.
"""

import argparse
from functools import partial

import numpy as np
from scipy import sparse, special

import grovr
from grovr.core.seeds import generator

ALPHA, CANDIDATES = 0.05, 200


def atoms(rng, rows, counts, spread=0.5):
    """A column for each count, active in that many rows, with sizes that vary by `spread`."""
    active = np.concatenate([rng.choice(rows, count, replace=False) for count in counts])
    sizes = rng.gamma(spread**-2, spread**2, len(active)) if spread else np.ones(len(active))
    starts = np.append(0, np.cumsum(counts))
    return sparse.csc_array((sizes, active, starts), shape=(rows, len(counts)))


def common_atoms(rng, rows, count=CANDIDATES):
    return atoms(rng, rows, rng.integers(rows // 50, rows // 5 + 1, count))


def gaussian(rng, size):
    return rng.standard_normal(size)


def log_normal(rng, size):
    return rng.lognormal(size=size)


def binary(rng, size, chance):
    return 1.0 * (rng.random(size) < chance)


def individuals(rng, n=2000, noise=gaussian, share=0.5, treated_sd=1, active=None, spread=0.5):
    """A constant effect, with treatment by row. `active` bounds each atom's number of rows."""
    low, high = active or (n // 50, n // 5)
    Z = atoms(rng, n, rng.integers(low, high + 1, CANDIDATES), spread)
    W = binary(rng, n, share)
    return {"Z": Z, "Y": 0.5 * W + noise(rng, n) * np.where(W, treated_sd, 1), "W": W}


def villages(rng, by_cluster, noise=gaussian, sites=160, active=(5, 8), sizes=0.0, site_sd=0.5):
    """Atoms per site. Sites differ in their level and, at random, in their effect."""
    shares = rng.lognormal(sigma=sizes, size=sites)
    site = rng.choice(sites, 2000, p=shares / shares.sum())
    Z = atoms(rng, sites, rng.integers(active[0], active[1] + 1, CANDIDATES))
    W = binary(rng, sites, 0.5)[site] if by_cluster else binary(rng, 2000, 0.5)
    level, effect = site_sd * noise(rng, (2, sites))[:, site]
    Y = level + W * (0.5 + effect / 2) + rng.standard_normal(2000)
    return {"Z": grovr.Candidates(Z, key=site), "Y": Y, "W": W}


def noisy_region(rng, sd, inside):
    """A tenth of 500 rows is `sd` times as noisy, and `inside` of the atoms fire only there."""
    trial = individuals(rng, n=500)
    local = atoms(rng, 50, rng.integers(10, 31, inside))
    local.resize((500, inside))
    Y = trial["Y"] + np.r_[np.sqrt(sd**2 - 1) * rng.standard_normal(50), np.zeros(450)]
    return trial | {"Z": sparse.hstack([local, trial["Z"][:, inside:]]), "Y": Y}


def prognostic(rng):
    """Atoms move a binary outcome's level, and with it its variance, but not the effect."""
    trial = individuals(rng, n=500)
    chance = 0.05 + 0.4 * ((trial["Z"][:, :5] != 0).sum(axis=1) > 0) + 0.1 * trial["W"]
    return trial | {"Y": binary(rng, 500, chance)}


def weighted(rng):
    return individuals(rng, n=500) | {"sample_weights": log_normal(rng, 500)}


def pairs(rng):
    pair = np.arange(500) // 2
    W = (np.arange(500) + binary(rng, 250, 0.5)[pair]) % 2
    Y = 2 * gaussian(rng, 250)[pair] + 0.5 * W + gaussian(rng, 500)
    return {"Z": common_atoms(rng, 500), "Y": Y, "W": W, "strata": pair}


def unequal_strata(rng):
    """Strata differ in their share treated, and in how far an atom moves the outcome."""
    Z, stratum = common_atoms(rng, 500), np.arange(500) % 4
    W = binary(rng, 500, np.array([0.15, 0.3, 0.7, 0.85])[stratum])
    Y = stratum * (1 + Z[:, :5].sum(axis=1)) + 0.5 * W + gaussian(rng, 500)
    return {"Z": Z, "Y": Y, "W": W, "strata": stratum}


def dense(rng):
    Z, W = gaussian(rng, (500, CANDIDATES)) + gaussian(rng, (500, 1)), binary(rng, 500, 0.3)
    return {"Z": Z, "Y": 0.5 * W + gaussian(rng, 500) * np.exp(Z[:, 0] / 3), "W": W}


LEVEL = {
    "Gaussian": individuals,
    "Log-normal outcome": partial(individuals, noise=log_normal),
    "Rare binary outcome (5%)": partial(individuals, noise=partial(binary, chance=0.05)),
    "Atoms active in 5–20 rows": partial(individuals, active=(5, 20)),
    "20% treated, with twice the SD": partial(individuals, share=0.2, treated_sd=2),
    "Atoms in 5–8 of 160 clusters, treatment by household": partial(villages, by_cluster=False),
    "The same, treatment by cluster": partial(villages, by_cluster=True),
}

small = partial(individuals, n=500)
STRESS = {
    "Gaussian": small,
    "Log-normal outcome, 20% treated": partial(small, noise=log_normal, share=0.2),
    "Binary outcome (25%), 20% treated": partial(
        small, noise=partial(binary, chance=0.25), share=0.2
    ),
    "Binary outcome (10%), 0/1 atoms in 5–10 rows": partial(
        small, noise=partial(binary, chance=0.1), active=(5, 10), spread=0
    ),
    "All atoms inside a region with 1.5 times the SD": partial(noisy_region, sd=1.5, inside=200),
    "20 atoms inside a region with twice the SD": partial(noisy_region, sd=2, inside=20),
    "3 atoms inside a region with four times the SD": partial(noisy_region, sd=4, inside=3),
    "Atoms that raise a binary outcome in both arms": prognostic,
    "Correlated dense candidates that change the SD": dense,
    "Log-normal sample weights": weighted,
    "Matched pairs as strata": pairs,
    "Strata with 15–85% treated and their own slopes": unequal_strata,
    "Log-normal cluster effects, atoms in 8–40 of 160 treated by cluster": partial(
        villages, by_cluster=True, noise=log_normal, active=(8, 40)
    ),
    "Very unequal clusters, atoms in 8–40 of 160 treated by cluster": partial(
        villages, by_cluster=True, active=(8, 40), sizes=1.0
    ),
    "30 clusters treated by cluster, atoms in 8–15": partial(
        villages, by_cluster=True, sites=30, active=(8, 15)
    ),
}


def confounded(rng, n=2000):
    """Two covariates and three atoms drive both treatment and outcome. The effect is constant."""
    X, Z = gaussian(rng, (n, 2)), common_atoms(rng, n, CANDIDATES - 2).toarray()
    drive = X @ [0.8, 0.4] + (Z[:, :3] > 0).sum(axis=1) / 2
    W = binary(rng, n, special.expit(drive))
    Y = drive + drive**2 / 2 + 0.5 * W + gaussian(rng, n)
    return {"Z": np.c_[X, Z], "Y": Y, "W": W}, np.c_[X, Z[:, :3]]


def two_modifiers(rng, n, strength, proxies=0, spread=0.5, noise=gaussian):
    """Attributes of 4.7% and 7% of rows move the effect apart. Atoms 0 and 1 mark them.

    Each proxy fires on a part of one attribute's rows, and on some others.
    """
    has = rng.random((n, 2)) < [0.047, 0.07]
    chances = np.where(has[:, np.arange(proxies) % 2], rng.uniform(0.3, 0.8, proxies), 0.02)
    active = np.c_[has, rng.random((n, proxies)) < chances]
    sizes = rng.gamma(spread**-2, spread**2, active.shape) if spread else 1.0
    Z = sparse.hstack([sparse.csc_array(active * sizes), common_atoms(rng, n, 198 - proxies)])
    W = binary(rng, n, 0.5)
    Y = has @ [0.3, -0.2] + W * (0.5 + has @ [strength, -strength]) + noise(rng, n)
    return {"Z": Z, "Y": Y, "W": W}


def selects(trial, alpha=ALPHA, **options):
    """Whether the forward step admits anything, which a false certification needs."""
    result = grovr.nexis(**trial, alpha=alpha, max_selected=1, **options)
    return bool(result.modifiers)


def agreement(found):
    """Precision, recall and intersection over union with the true set {0, 1}."""
    hits = len({0, 1} & set(found))
    return hits / len(found) if found else np.nan, hits / 2, hits / len({0, 1} | set(found))


def curved(rng, logged=False, n=600, sigma=1):
    """A constant effect, and an outcome that follows the logarithms of ten skewed candidates."""
    logs, W = rng.standard_normal((n, 10)), rng.random(n) < 0.3
    Y = 2 * logs.sum(axis=1) + W + gaussian(rng, n)
    return {"Z": logs if logged else np.exp(sigma * logs), "Y": Y, "W": W}


def saturating(rng, n=600):
    Z, W = rng.standard_t(2, (n, 10)), rng.random(n) < 0.3
    return {"Z": Z, "Y": 2 * np.tanh(Z).sum(axis=1) + W + gaussian(rng, n), "W": W}


def skewed_atoms(rng, n=600):
    """Ten mostly zero amounts, whose logarithms decide the outcome."""
    Z = rng.lognormal(sigma=2, size=(n, 10)) * (rng.random((n, 10)) < 0.3)
    W = rng.random(n) < 0.3
    return {"Z": Z, "Y": 2 * np.log1p(Z).sum(axis=1) + W + gaussian(rng, n), "W": W}


def outliers(rng, size):
    return gaussian(rng, size) + 5 * rng.choice([-1, 0, 1], size, p=[0.04, 0.92, 0.04])


TAILS = {
    "Ten log-normal candidates whose logarithms decide the outcome": curved,
    "The same, with σ = 2": partial(curved, sigma=2),
    "The same, given as logarithms": partial(curved, logged=True),
    "Ten t₂ candidates and a saturating outcome": saturating,
    "Ten mostly zero log-normal amounts": skewed_atoms,
    "t₃ noise, atoms in 5–20 of 200 rows": partial(
        individuals, n=200, active=(5, 20), noise=lambda rng, n: rng.standard_t(3, n)
    ),
    "8% outliers of either sign, atoms in 5–20 of 200 rows": partial(
        individuals, n=200, active=(5, 20), noise=outliers
    ),
}


def one_curve(rng, shape, strength, skewed=True, n=2000):
    """The effect is `shape` of the first candidate's normal score. Nine others go with it."""
    scores = rng.standard_normal((n, 10))
    scores[:, 1:] = 0.7 * scores[:, :1] + 0.714 * scores[:, 1:]
    W = rng.random(n) < 0.3
    effect = shape(scores[:, 0])
    Y = W * (1 + strength * effect / effect.std()) + gaussian(rng, n)
    return {"Z": np.exp(scores) if skewed else scores, "Y": Y, "W": W}


SHAPES = {
    "in log z": lambda score: score,
    "linear in z": np.exp,
    "in the top tenth": lambda score: 1.0 * (score > 1.28),
    "in the top 2%": lambda score: 1.0 * (score > 2.05),
}


def curves(runs):
    header("Effect", f"Strong: a proxy is certified, {runs:,} runs", f"Weak: recall, {runs // 5:,}")
    for name, shape in SHAPES.items():
        strong = trials(partial(one_curve, shape=shape, strength=2), name, runs)
        weak = trials(partial(one_curve, shape=shape, strength=0.2), name, runs // 5)
        false = [bool(set(grovr.nexis(**trial).certified) - {0}) for trial in strong]
        row(name, [np.mean(false), np.mean([0 in grovr.nexis(**t).certified for t in weak])])


def unequal_modifiers(rng, related, n=10_000):
    """Imperfect atoms of two concepts, one a third as strong, and of 12 that go with the other."""
    first = rng.random(n) < 0.07
    second = rng.random(n) < (np.where(first, 0.35, 0.05) if related else 0.07)
    companions = rng.random((n, 12)) < np.where(first[:, None], np.linspace(0.2, 0.6, 12), 0.1)
    present = np.c_[first, second, companions]
    seen = np.where(present, rng.random(present.shape) < 0.9, rng.random(present.shape) < 0.005)
    Z = sparse.hstack(
        [sparse.csc_array(seen * rng.gamma(16, 1, seen.shape)), common_atoms(rng, n, 86)]
    )
    W = binary(rng, n, 0.5)
    return {"Z": Z, "Y": W * (0.5 + 5 * first + 5 / 3 * second) + gaussian(rng, n), "W": W}


def echoes(runs):
    runs //= 20
    header(f"A modifier a third as strong, {runs} runs", "Precision", "Recall", "IoU")
    for related in (False, True):
        for name, options in {
            "default": {},
            "`leakage=0`": {"leakage": 0, "max_selected": 6},
            "`rho=0.5`": {"rho": 0.5},
        }.items():
            made = trials(partial(unequal_modifiers, related=related), "echoes", runs)
            found = [agreement(grovr.nexis(**trial, **options).certified) for trial in made]
            row(f"{'Related' if related else 'Unrelated'}, {name}", np.mean(found, axis=0))


def trials(make, name, runs):
    return (make(generator(run, name)) for run in range(runs))


def header(*columns):
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")


def row(name, figures):
    print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def false_selections(scenarios, runs, linear=True):
    # CR1 has no screen, so the linear test gets fewer runs. It is far from its level anyway.
    tests = {"robust": runs} | ({"linear": runs // 5} if linear else {})
    header("Data", *(f"`{test}`, {count:,} runs" for test, count in tests.items()))
    for name, make in scenarios.items():
        found = (
            [selects(t, test=test) for t in trials(make, name, n)] for test, n in tests.items()
        )
        row(name, map(np.mean, found))


def confounding(runs, trees=200):
    runs //= 2
    found = {}
    for run, (trial, X) in enumerate(trials(confounded, "confounded", runs)):
        forest = grovr.causal_forest(X, trial["Y"], trial["W"], num_trees=trees, seed=run * trees)
        if forest.w_hat.isin([0, 1]).any():  # Such a forest refuses to give scores.
            continue
        scores = forest.double_robust_scores()
        outcomes = {
            "`robust` on grf's scores": selects({"Z": trial["Z"]}, scores=scores),
            "`robust`, told to assume randomisation": selects(trial, assume_randomised=True),
            "`linear`, told the same": selects(trial, assume_randomised=True, test="linear"),
            "Refused, by default": is_refused(trial),
        }
        for name, outcome in outcomes.items():
            found.setdefault(name, []).append(outcome)
    header("Confounded data", f"Share of the {len(found[name]):,} of {runs:,} runs with scores")
    for name, outcomes in found.items():
        row(name, [np.mean(outcomes)])


def is_refused(trial):
    try:
        selects(trial)
    except grovr.InputError as error:
        return "does not look randomised" in str(error)
    return False


def recall(runs):
    runs //= 5
    header(f"Recall over {runs:,} runs", "`robust`", "`linear`")
    for n, strength in [(500, 2), (500, 3), (2000, 1), (2000, 1.5)]:
        for spread, kind in [(0, "0/1 atoms"), (0.5, "sizes vary by 50%")]:
            name = f"n = {n:,}, η = {strength}, {kind}"
            make = partial(two_modifiers, n=n, strength=strength, spread=spread)
            found = [
                [agreement(grovr.nexis(**trial, test=test).certified)[1] for test in TESTS]
                for trial in trials(make, name, runs)
            ]
            row(name, np.mean(found, axis=0))


def proxies(runs):
    runs //= 10
    header(f"40 proxies, η = 5, {runs:,} runs", "Precision", "Recall", "IoU")
    for n in (500, 2000, 10_000):
        found = {}
        make = partial(two_modifiers, n=n, strength=5, proxies=40)
        for trial in trials(make, "proxies", runs):
            result = grovr.nexis(**trial)
            selections = {
                "NEXIS": result.certified,
                "NEXIS, `linear`": grovr.nexis(**trial, test="linear", max_selected=6).certified,
                "marginal Bonferroni": result.screening.bonferroni,
            }
            for name, selection in selections.items():
                found.setdefault(name, []).append(agreement(selection))
        for name, figures in found.items():
            row(f"n = {n:,}, {name}", np.nanmean(figures, axis=0))


TESTS = ("robust", "linear")
PARTS = {
    "level": partial(false_selections, LEVEL),
    "stress": partial(false_selections, STRESS),
    "tails": partial(false_selections, TAILS),
    "curves": curves,
    "echoes": echoes,
    "confounded": confounding,
    "recall": recall,
    "proxies": proxies,
}

if __name__ == "__main__":
    import warnings

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--robust-only", action="store_true", help="in level, stress and tails")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The search stopped at")
    for part in arguments.parts:
        quick = arguments.robust_only and isinstance(PARTS[part], partial)
        PARTS[part](arguments.runs, **{"linear": False} if quick else {})
