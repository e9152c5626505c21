"""Power, error rates, coverage and regret of `learn_policy`, on trials whose truth is known.

python benchmarks/decisions.py [power] [nulls] [hard] [budgets] [arms] [forests] [plans] [speed]
"""

import argparse
import time
import warnings
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import norm, qmc

import grovr
from grovr.commands.model import Model
from grovr.commands.scores import fit_scores
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.policy import PolicySettings, Problem, solve
from grovr.policy.learning.ordering import chance_table
from grovr.rules import nodes

COLUMNS = 8
WITH_A_RULE = {
    "one split": lambda x: np.where(x[0] > -0.45, 0.35, -0.2),
    "two splits": lambda x: np.where((x[0] < 0.25) & (x[1] < 0.25), -0.25, 0.35),
    "smooth": lambda x: 0.15 + 0.25 * x[0] + 0.15 * x[1] + 0.1 * x[2],
    "interaction": lambda x: np.where((x[0] > 0) ^ (x[1] > 0), 0.35, -0.2),
    "harmed tenth": lambda x: np.where(x[0] < -1.25, -0.4, 0.25),
}
NULLS = {
    "no effect": lambda x: 0 * x[0],
    "constant": lambda x: 0.2 + 0 * x[0],
    "all gain": lambda x: 0.03 + 0.4 * norm.cdf(x[0]),
    "half gain, none lose": lambda x: np.where(x[0] > 0, 0.5, 0.0),
}
UNDER_A_BUDGET = {
    "constant": (lambda x: 0.6 + 0 * x[0], 800),
    "a tenth gain double": (lambda x: 0.6 + 0.6 * (x[0] > 1.28), 4000),
    "half gain": (lambda x: 0.1 + 0.6 * (x[7] > 0), 2500),
    "smooth": (lambda x: 0.3 + 0.25 * x[0] + 0.15 * x[1], 2500),
}
NOISES, SIZES = ("normal", "skewed", "clustered"), (1000, 2500, 5000)


def covariates(normal):
    """Six numbers to one decimal, and two indicators."""
    return np.column_stack([normal[:, :6].round(1), normal[:, 6:] > 0])


POPULATION = np.asfortranarray(covariates(norm.ppf(qmc.Sobol(COLUMNS, seed=0).random(16384))))
ENCODING = Encoding.fit(POPULATION)


def effects_of(effect, X):
    """By row and arm, with the control's zeros."""
    return np.column_stack([np.zeros(len(X)), np.transpose(effect(X.T))])


def trial(rng, rows, effect, noise="normal", sites=None):
    """An even trial with exact scores. The outcome's noise has an SD of 1."""
    normal, error = rng.normal(size=(rows, COLUMNS)), rng.normal(size=rows)
    sample, slope = Sample.of(rows), np.zeros(rows)
    if noise == "skewed":
        error = (np.exp(error) - np.exp(0.5)) / np.sqrt(np.e * (np.e - 1))
    if noise == "clustered":  # Unequal sites share noise, an effect and two covariates.
        sites = sites or rows // 20
        sizes = rng.lognormal(0, 0.5, sites)
        site = np.unique(rng.choice(sites, rows, p=sizes / sizes.sum()), return_inverse=True)[1]
        normal[:, [3, 7]] = rng.normal(size=(sites, 2))[site]
        error = 0.95 * error + 0.3 * rng.normal(size=sites)[site]
        slope = 0.2 * rng.normal(size=sites)[site]
        sample = Sample(rng.lognormal(0, 0.3, rows), site)
    X = covariates(normal)
    means = effects_of(effect, X)
    arms = means.shape[1]
    means[:, 1:] += slope[:, None]
    given = np.eye(arms)[rng.integers(0, arms, rows)]
    values = arms * given * (means - means.mean(axis=1, keepdims=True) + error[:, None])
    return X, Scores(values, tuple(range(arms)), sample)


def learn(X, scores, seed=1, *, settings=(), **more):
    settings = PolicySettings(seed=seed, **dict(settings))
    problem = Problem(X, ENCODING, pd.RangeIndex(len(X)), scores, settings, threads=1, **more)
    return solve(problem, level=0.95)


def true_gain(tree, effect):
    truth = effects_of(effect, POPULATION)
    return (nodes.chances(tree.root, POPULATION, truth.shape[1]) * truth).sum(axis=1).mean()


def covers(policy, effect):
    """Whether each baseline's interval holds the judged rules' mean true gain over it."""
    truth, budget, ones = effects_of(effect, POPULATION), policy.problem.budget, np.ones(16384)
    budget = budget and replace(budget, prices=np.broadcast_to(budget.prices[0], truth.shape))
    mean, values, shares, steps = truth.mean(axis=0), [], [], []
    for judged, choice in zip(policy.validation.trials, policy.choices, strict=False):
        leaf = nodes.route(policy.validation.bands.in_units(choice.order.root), POPULATION)
        chances = chance_table(choice.order.fill_for(leaf, ones, budget), len(mean))[leaf]
        values.append(np.vdot(chances, truth) / len(truth))
        shares.append(ones @ chances / len(truth))
        steps.append(judged.step * policy.problem.sample.weights[judged.judged].sum())
    value, share = np.average(values, weights=steps), np.average(shares, axis=0, weights=steps)
    lottery = max(policy.untargeted, key=lambda rival: rival.effect.estimate).leaf
    rivals = {"treat_none": 0, "treat_all": mean[policy.best_arm], "random": share @ mean}
    rivals["lottery"] = lottery.chances(len(mean)) @ mean
    return [
        gain.conf_int()[0] <= value - rivals[name] <= gain.conf_int()[1]
        for name, gain in policy.gain.items()
        if name in (*policy.baselines, "random") and gain.std_err > 1e-9  # Else trivially.
    ]


def outcome(policy, effect):
    hits = covers(policy, effect)
    best = effects_of(effect, POPULATION).max(axis=1).mean()
    gain = true_gain(policy.tree, effect)
    figures = {"target": policy.verdict == "target", "hits": sum(hits), "intervals": len(hits)}
    return figures | {"gain": gain, "regret": best - gain, "verdict": policy.verdict}


def line(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*heads):
    print()
    line(*heads)
    print("|---" * len(heads) + "|")


def rates(runs):
    """The number of runs, the share with the verdict `target`, and the coverage."""
    runs = pd.DataFrame(runs)
    return len(runs), f"{runs.target.mean():.1%}", f"{runs.hits.sum() / runs.intervals.sum():.1%}"


def streams(purpose, runs):
    return (np.random.default_rng([*purpose.encode(), run]) for run in range(runs))


def power(scale):
    table("Rows", "Runs", "`target`", "Coverage", "Regret", "Two seeds disagree")
    found = []
    for rows in SIZES:
        for (name, effect), noise in product(WITH_A_RULE.items(), NOISES):
            for run, rng in enumerate(streams(f"{name} {noise} {rows}", round(24 * scale))):
                data = trial(rng, rows, effect, noise)
                found.append(outcome(learn(*data), effect) | {"rows": rows, "effect": name})
                if run % 2 == 0:
                    second = learn(*data, seed=2).verdict == "target"
                    found[-1]["differ"] = float(second != found[-1]["target"])
        runs = pd.DataFrame(found).query("rows == @rows")
        line(f"{rows:,}", *rates(runs), f"{runs.regret.mean():.4f}", f"{runs.differ.mean():.1%}")
    runs = pd.DataFrame(found)
    for name, part in (*runs.groupby("effect"), ("All", runs)):
        line(name, *rates(part), f"{part.regret.mean():.4f}", f"{part.differ.mean():.1%}")


def nulls(scale):
    table("Effect", "Runs", "False `target`", "Coverage")
    for name, effect in NULLS.items():
        runs = [
            outcome(learn(*trial(rng, rows, effect, noise)), effect)
            for rows, noise in product(SIZES, NOISES)
            for rng in streams(f"{name} {noise} {rows}", round(20 * scale))
        ]
        line(name, *rates(runs))


def rare_trial(rng, rows, effect):
    """An outcome of 2% among controls, with a fifth treated."""
    X, treated = covariates(rng.normal(size=(rows, COLUMNS))), rng.random(rows) < 0.2
    event = rng.random(rows) < 0.02 + treated * effect(X.T)
    values = 0.02 + (event - 0.02)[:, None] * np.column_stack([~treated / 0.8, treated / 0.2])
    return X, Scores(values, (0, 1), Sample.of(rows))


def hard(scale):
    constant, half = NULLS["constant"], NULLS["half gain, none lose"]
    large, budget = UNDER_A_BUDGET["constant"][0], {"max_share": 0.3}

    def capped(rng, effect):
        X, scores = trial(rng, 2000, effect)
        groups = (X[:, 0] + 2 * rng.normal(size=2000) > 0).astype(int)
        return learn(X, scores, settings={"max_gap": 0.1}, groups=groups)

    def lost(rng, effect):
        """Most of those with a high second covariate have no score, yet count in the budget."""
        X, scores = trial(rng, 2000, effect)
        kept = rng.random(2000) > np.where(X[:, 1] > 0, 0.6, 0.05)
        scores = replace(scores, sample=Sample.of(2000, kept * 1.0))
        return learn(X, scores, settings=budget, enrolled=np.ones(2000))

    def sites(rng, effect, **settings):
        return learn(*trial(rng, 1500, effect, "clustered", 30), settings=settings)

    def rare(rng, effect, **settings):
        return learn(*rare_trial(rng, 3000, effect), settings=settings)

    designs = {
        "Budget, constant": (lambda r, e: learn(*trial(r, 1500, e), settings=budget), large),
        "Budget, no effect": (
            lambda r, e: learn(*trial(r, 1500, e, "skewed"), settings=budget),
            NULLS["no effect"],
        ),
        "Budget, drop-out, constant": (lost, large),
        "Cap on the gap, constant": (capped, constant),
        "Cap on the gap, half gain": (capped, half),
        "30 clusters, constant": (sites, constant),
        "30 clusters, half gain": (sites, half),
        "30 clusters, budget, constant": (lambda r, e: sites(r, e, **budget), large),
        "Rare outcome, no effect": (rare, NULLS["no effect"]),
        "Rare outcome, half gain": (rare, lambda x: 0.03 * (x[0] > 0)),
        "Rare outcome, budget, constant": (
            lambda r, e: rare(r, e, **budget),
            lambda x: 0 * x[0] + 0.01,
        ),
    }
    table("Design", "Runs", "False `target`", "Coverage")
    for name, (analyse, effect) in designs.items():
        runs = [outcome(analyse(rng, effect), effect) for rng in streams(name, round(200 * scale))]
        line(name, *rates(runs))


def budgets(scale):
    table(
        "Effect", "Rows", "Runs", "`target`", "Coverage", "This rule", "Lottery", "Oracle", "Treats"
    )
    for name, (effect, rows) in UNDER_A_BUDGET.items():
        runs, truth = [], np.sort(effect(POPULATION.T))[::-1]
        for rng in streams(f"budget {name}", round(60 * scale)):
            policy = learn(*trial(rng, rows, effect), settings={"max_share": 0.3})
            share = true_gain(policy.tree, lambda x: 1 + 0 * x[0])
            runs.append(outcome(policy, effect) | {"share": share})
        gain, share = pd.DataFrame(runs)[["gain", "share"]].mean()
        oracle = truth[: round(0.3 * len(truth))].sum() / len(truth)
        gains = (f"{value:.3f}" for value in (gain, 0.3 * truth.mean(), oracle))
        line(name, f"{rows:,}", *rates(runs), *gains, f"{share:.1%}")


def arms(scale):
    def planted(x):
        return [np.where(x[0] > 0, 0.45, -0.1), np.where(x[0] > 0, -0.1, 0.45)]

    def dearer(x):
        return [0.15 + 0 * x[0], np.where(x[0] > 0.5, 1.2, 0.2)]

    designs = {
        "3 arms, no effect": (lambda x: [0 * x[0]] * 2, 1500, None),
        "6 arms, no effect": (lambda x: [0 * x[0]] * 5, 1500, None),
        "3 arms, one ties for half": (lambda x: [0.5 + 0 * x[0], 0.5 * (x[0] > 0)], 3000, None),
        "3 arms, constant, budget": (lambda x: [0.3 + 0 * x[0], 0.9 + 0 * x[0]], 1500, 2),
        "3 arms, planted": (planted, 6000, None),
        "3 arms, planted, budget": (dearer, 6000, 2),
    }
    heads = "An arm recommended", "This rule", "Best untargeted", "Spend on new rows"
    table("Design", "Rows", "Runs", "`target`", "Coverage", *heads)
    for name, (effect, rows, budget) in designs.items():
        runs, mean = [], effects_of(effect, POPULATION).mean(axis=0)
        for rng in streams(name, round((60 if "planted" in name else 150) * scale)):
            prices = budget and np.tile([0.0, 1, 5], (rows, 1))
            policy = learn(*trial(rng, rows, effect), settings={"budget": budget}, prices=prices)
            spend = budget and true_gain(policy.tree, lambda x: [1 + 0 * x[0], 5 + 0 * x[0]])
            best = max(rival.leaf.chances(len(mean)) @ mean for rival in policy.untargeted)
            more = {"arm": policy.arm is not None, "best": best, "spend": spend or 0}
            runs.append(outcome(policy, effect) | more)
        runs = pd.DataFrame(runs)
        gains = (f"{runs[figure].mean():.3f}" for figure in ("gain", "best"))
        spent = f"{runs.spend.mean():.3f} ± {runs.spend.std():.3f} of {budget}" if budget else ""
        line(name, f"{rows:,}", *rates(runs), f"{runs.arm.mean():.1%}", *gains, spent)


def forests(scale):
    """Scores fitted as a study fits them, where treatment and drop-out depend on covariates."""
    names = [f"x{column}" for column in range(COLUMNS)]
    model = Model(
        outcome=["y"], covariates=names, treatment=["w"], num_trees=200, settings={"num_threads": 1}
    )

    def fitted(rng, effect):
        X = covariates(rng.normal(size=(2000, COLUMNS)))
        w = rng.random(2000) < 0.3 + 0.4 * norm.cdf(X[:, 1])
        y = X[:, 1] + 0.5 * np.abs(X[:, 2]) + w * effect(X.T) + rng.normal(size=2000)
        y[rng.random(2000) < np.where(X[:, 2] > 0, 0.25, 0.05)] = np.nan
        with warnings.catch_warnings(action="ignore", category=grovr.GrovrWarning):
            return X, fit_scores(model, pd.DataFrame(X, columns=names).assign(w=w * 1, y=y))

    table("Fitted scores", "Runs", "`target`", "Coverage")
    designs = {
        "Half gain, none lose": (NULLS["half gain, none lose"], {}),
        "Budget, constant": (UNDER_A_BUDGET["constant"][0], {"max_share": 0.3}),
    }
    for name, (effect, settings) in designs.items():
        runs = []
        for rng in streams(f"forests {name}", round(120 * scale)):
            X, found = fitted(rng, effect)
            policy = learn(X, found.scores, settings=settings, enrolled=found.enrolled)
            runs.append(outcome(policy, effect))
        line(name, *rates(runs))


def planned_trial(rng, plan, effects, *, icc=0.0, rate=None, drop_out=0.0, exact=False):
    """Whole units are dealt evenly among the arms. Unless `exact`, scores ignore the covariates."""
    units = plan.clusters or plan.rows
    unit = np.arange(plan.rows) % units
    X = covariates(rng.normal(size=(plan.rows, COLUMNS)))
    arm, rows = unit % plan.arms, np.arange(plan.rows)
    mean = effects_of(effects, X)[rows, arm]
    noise = (
        np.sqrt(1 - icc) * rng.normal(size=plan.rows) + np.sqrt(icc) * rng.normal(size=units)[unit]
    )
    y = mean + noise if rate is None else rng.random(plan.rows) < rate + mean
    known = rng.random(plan.rows) >= drop_out
    given = np.eye(plan.arms)[arm] * known[:, None]
    means = effects_of(effects, X) if exact else y @ given / given.sum(axis=0)
    values = means + given / given.mean(axis=0) * (y[:, None] - means)
    return X, Scores(values, tuple(range(plan.arms)), Sample.of(plan.rows, None, unit))


def plans(scale):
    def check(name, plan, runs, shown, effects, **design):
        trials = (planned_trial(rng, plan, effects, **design) for rng in streams(name, runs))
        power = np.mean([shown(plan, *trial) for trial in trials])
        line(name, f"{plan.rows:,}", runs, f"{power:.1%} ± {100 * np.sqrt(0.16 / runs):.1f}")

    def effect_shown(plan, _, scores):
        return scores.sample.estimate(scores.effect(1)).excludes_zero(plan.level)

    def rule_shown(plan, X, scores):
        gains = grovr.evaluate_policy(X[:, 0] > -0.45, scores).gain["policy"]
        return all(gains[rival].conf_int()[0] > 0 for rival in ("treat_none", "treat_all"))

    def rule_found(plan, X, scores):
        settings = {"max_share": plan.share} if plan.budget else {}
        return learn(X, scores, settings=settings).verdict == "target"

    table("Plan", "Rows", "Runs", "Power")
    sites, many = {"cluster_size": 20, "icc": 0.1}, round(1000 * scale)
    for name, size, stated, design in (
        ("Effect", 0.2, {"sd": 1}, {}),
        ("Effect, three arms, drop-out", 0.2, {"sd": 1, "arms": 3}, {"drop_out": 0.2}),
        ("Effect on a rate of 5%", 0.02, {}, {"rate": 0.05}),
        ("Effect, clusters", 0.4, {"sd": 1, "cluster_size": 20}, {"icc": 0.1}),
    ):
        plan = grovr.plan_trial(effect=size, **stated, **design)
        effects = lambda x: [size + 0 * x[0]] * (plan.arms - 1)  # noqa: B023, E731
        check(name, plan, many, effect_shown, effects, **design)

    def rule(treated, others, cut):
        """Its effects, and what a plan is told of them."""
        share = norm.sf(cut)
        average = share * treated + (1 - share) * others
        gain = min(share * treated, -(1 - share) * others)
        told = {"gain": gain, "share": share, "average_effect": average, "sd": 1}
        return lambda x: np.where(x[0] > cut, treated, others), told

    effects, told = rule(0.35, -0.3, -0.45)
    check("Fixed rule", grovr.plan_trial(**told, fixed_rule=True), many, rule_shown, effects)
    plan = grovr.plan_trial(**told, **sites, fixed_rule=True)
    check("Fixed rule, clusters", plan, many, rule_shown, effects, icc=0.1)
    check(
        "Fixed rule, clusters, exact scores", plan, many, rule_shown, effects, icc=0.1, exact=True
    )
    runs, told["covariates"] = round(250 * scale), COLUMNS
    check("Rule to find", grovr.plan_trial(**told), runs, rule_found, effects)
    effects, told = rule(0.3, -0.3, 0.05)
    plan = grovr.plan_trial(**told, **sites, covariates=COLUMNS)
    check(
        "Rule to find, clusters, exact scores",
        plan,
        3 * runs,
        rule_found,
        effects,
        icc=0.1,
        exact=True,
    )
    effects, told = rule(0.7, 0.2, 0.55)
    told["max_share"] = told.pop("share")
    told["gain"] = told["max_share"] * (0.7 - told["average_effect"])
    plan = grovr.plan_trial(**told, covariates=COLUMNS)
    check("Rule to find, budget", plan, runs, rule_found, effects)


def timed(rows, columns=15, arms=2, signal=1, *, max_gap=None, figures=False, **options):
    """The processor seconds of the verdict, and then of each further figure."""
    rng = np.random.default_rng(rows)
    X, Gamma = rng.normal(size=(rows, columns)), rng.normal(0, 1.4, (rows, arms))
    Gamma[:, 1] += signal * WITH_A_RULE["two splits"](X.T)
    group = pd.Series(X[:, 0] + rng.normal(size=rows) > 0, name="group")
    options |= {"max_gap": max_gap, "protected": group} if max_gap else {}
    clock = [time.process_time()]
    policy = grovr.learn_policy(X, Gamma, threads=1, **options)
    for part in (policy.to_dict, policy.budget_frontier, lambda: policy.gap_frontier(group)):
        if figures:
            clock.append(time.process_time())
            part()
    return np.diff([*clock, time.process_time()])


def speed(_):
    timed(500, 5, figures=True)  # Loads the compiled code.
    table("Rows × columns", "Arms", "Verdict", "Its figures", "Budget frontier", "Gap frontier")
    for rows, columns, arms in ((5000, 15, 2), (5000, 15, 3), (42_000, 12, 2)):
        seconds = timed(rows, columns, arms, figures=True)
        line(f"{rows:,} × {columns}", arms, *(f"{s:.2f}" for s in seconds))
    table("Verdict, 15 columns", "2,000 rows", "20,000", "200,000", "Last ratio")
    for name, options in {
        "No signal": {"signal": 0},
        "A rule": {},
        "A budget": {"max_share": 0.3},
        "A cap on the gap": {"max_gap": 0.05},
        "Three arms, a budget": {"arms": 3, "budget": 2, "price": {1: 1, 2: 5}},
    }.items():
        seconds = [timed(rows, **options)[0] for rows in (2000, 20_000, 200_000)]
        line(name, *(f"{s:.2f}" for s in seconds), f"{seconds[2] / seconds[1]:.1f}×")


def main():
    parts = {f.__name__: f for f in (power, nulls, hard, budgets, arms, forests, plans, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of runs")
    options = parser.parse_args()
    for name in options.parts:
        start = time.process_time()
        parts[name](options.scale)
        print(f"\n{name}: {time.process_time() - start:.0f} processor seconds")


if __name__ == "__main__":
    main()
