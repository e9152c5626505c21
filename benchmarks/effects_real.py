"""A study's average effects on real covariates and real trials, beside grf's.

Usage: python benchmarks/effects_real.py FOLDER [acic] [actg175] [star] [hillstrom] [--trees N]

FOLDER holds acic2016_covariates.parquet, acic2016_draws.parquet (setting, w, y, true_ate),
actg175.csv, star.csv and hillstrom.csv.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import grovr
from grovr.core.estimate import Estimate
from grovr.data.encoding import Encoding
from grovr.effects.censored import TARGETS, Censored
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Fit
from grovr.effects.measured import Measured


def cohort_of(X: pd.DataFrame, arm: pd.Series, arms: list, equal: bool = False, **given) -> Cohort:
    encoding = Encoding.fit(X)
    return Cohort(
        encoding=encoding,
        covariates=encoding.transform(X),
        treatment=pd.Index(arms).get_indexer(arm),
        arms=tuple(map(str, arms)),
        propensities=np.full((len(X), len(arms)), 1 / len(arms)) if equal else None,
        **given,
    )


def effect(fit: Fit, arm: int) -> Estimate:
    return fit.scores.sample.estimate(fit.scores.effect(arm))


def acic(folder: Path, fitting: Fitting) -> None:
    X, found = pd.read_parquet(folder / "acic2016_covariates.parquet"), []
    ways = {"blend": fitting, "grf": replace(fitting, nuisance="grf")}
    for setting, draw in pd.read_parquet(folder / "acic2016_draws.parquet").groupby("setting"):
        for way, options in ways.items():
            start = time.process_time()
            fit = Measured(draw.y.to_numpy()).fit(cohort_of(X, draw.w, [0, 1]), options)
            error = effect(fit, 1).shifted(-draw.true_ate.iloc[0]).scaled(1 / draw.y.std())
            figures = {"square": error.estimate**2, "bias": error.estimate, "se": error.std_err}
            figures |= {"covers": not error.excludes_zero(), "failed": fit.comparisons[0].failed}
            figures |= {"poor overlap": fit.comparisons[0].overlap["poor"]}
            found.append(figures | {"way": way, "seconds": time.process_time() - start})
            print(setting, way, error, flush=True)
    table = pd.DataFrame(found).groupby("way").mean()
    print(table.assign(rmse=table.pop("square") ** 0.5).round(4).to_string())


def report(name: str, ours: Estimate, estimate: float, std_err: float) -> None:
    apart = (ours.estimate - estimate) / std_err
    figures = f"{ours.estimate:.4g} ({ours.std_err:.2g}) | {estimate:.4g} ({std_err:.2g})"
    print(f"| {name} | {figures} | {apart:.2f} |", flush=True)


def beside_multi_arm(name: str, cohort: Cohort, outcome: pd.Series, fitting: Fitting) -> None:
    """grf is given the same propensities, and the rows that have an outcome."""
    y = outcome.to_numpy(np.float64)
    fit = Measured(y).fit(cohort, fitting)
    rows, trees = fit.known, {"num_trees": fitting.num_trees, "seed": 1, "progress": False}
    given = (values[rows] for values in (cohort.covariates, y, cohort.treatment))
    forest = grovr.multi_arm_causal_forest(*given, w_hat=fit.propensities[rows], **trees)
    for arm, theirs in enumerate(forest.average_treatment_effect().itertuples(), 1):
        label = f"{name}, {outcome.name}, {cohort.arms[arm]}"
        report(label, effect(fit, arm), theirs.estimate, theirs.std_err)


def actg175(folder: Path, fitting: Fitting) -> None:
    data = pd.read_csv(folder / "actg175.csv")
    X = data[
        [
            "age",
            "wtkg",
            "hemo",
            "homo",
            "drugs",
            "karnof",
            "race",
            "gender",
            "str2",
            "symptom",
            "cd40",
            "cd80",
        ]
    ]
    cohort = cohort_of(X, data.arms, [0, 1, 2, 3], equal=True)
    beside_multi_arm("ACTG 175", cohort, data.cd420, fitting)
    for target, in_grf in TARGETS.items():
        fit = Censored(1.0 * data.days.to_numpy(), 1.0 * data.cens.to_numpy(), 1000, target)
        fit = fit.fit(cohort, fitting)
        for arm in (1, 2, 3):
            pair = data[data.arms.isin((0, arm))]
            given = pair[X.columns], pair.days, pair.arms == arm, pair.cens, 0.5
            options = {"num_trees": fitting.num_trees, "seed": 1, "progress": False}
            forest = grovr.causal_survival_forest(*given, target=in_grf, horizon=1000, **options)
            theirs = forest.average_treatment_effect()
            report(f"ACTG 175, {target}, {arm}", effect(fit, arm), theirs.estimate, theirs.std_err)


def star(folder: Path, fitting: Fitting) -> None:
    data = pd.read_csv(folder / "star.csv").dropna(subset="stark")
    X = data[["gender", "ethnicity", "birth", "lunchk", "schoolk"]]
    arms, school = ["regular", "small", "regular+aide"], pd.factorize(data.schoolidk)[0]
    cohort = cohort_of(X, data.stark, arms, strata=school)
    for outcome in ("readk", "mathk"):
        beside_multi_arm("STAR", cohort, data[outcome], fitting)


def hillstrom(folder: Path, fitting: Fitting) -> None:
    data = pd.read_csv(folder / "hillstrom.csv")
    X = data[["recency", "history", "mens", "womens", "zip_code", "newbie", "channel"]]
    cohort = cohort_of(X, data.segment, ["No E-Mail", "Mens E-Mail", "Womens E-Mail"], equal=True)
    for outcome in ("visit", "spend"):
        beside_multi_arm("Hillstrom", cohort, data[outcome], fitting)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (acic, actg175, star, hillstrom)}
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", choices=parts)
    parser.add_argument("--trees", type=int, default=2000)
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.folder, Fitting(num_trees=arguments.trees, threads=1))
