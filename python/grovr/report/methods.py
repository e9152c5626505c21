"""The methods, assumptions and references of a study, from its actual settings."""

from grovr.core.files import Json
from grovr.display.phrases import confidence, count, listing, percent
from grovr.report.findings import NOT_CAUSES, premise

REFERENCES = {
    "forest": "Athey, Tibshirani and Wager (2019). Generalized random forests. Annals of "
    "Statistics 47(2).",
    "evalue": "VanderWeele and Ding (2017). Sensitivity analysis in observational research: "
    "introducing the E-value. Annals of Internal Medicine 167(4).",
    "policy": "Athey and Wager (2021). Policy learning with observational data. "
    "Econometrica 89(1).",
    "tree": "Sverdrup, Kanodia, Zhou, Athey and Wager (2020). policytree: policy learning via "
    "doubly robust empirical welfare maximization over trees. Journal of Open Source Software "
    "5(50).",
    "rate": "Yadlowsky, Fleming, Shah, Brunskill and Wager (2025). Evaluating treatment "
    "prioritization rules via rank-weighted average treatment effects. Journal of the American "
    "Statistical Association 120(549).",
    "qini": "Sverdrup, Wu, Athey and Wager (2025). Qini curves for multi-armed treatment rules. "
    "Journal of Computational and Graphical Statistics 34(3).",
    "nexis": "Cadei, Otchere, Tirivayi, Angeles Tagliaferro, Bargagli-Stoffi and Locatello (2026). "
    "From tokens to policy: causal and interpretable heterogeneous treatment effects "
    "identification. arXiv:2606.17010.",
}


def _parts(results: Json, key: str) -> list[Json]:
    return [outcome[key] for outcome in results["outcomes"].values() if outcome[key]]


def references(results: Json) -> list[str]:
    policies, rankings = _parts(results, "policy"), _parts(results, "ranking")
    used = {"policy": policies, "tree": policies, "rate": rankings}
    used |= {"qini": [r for r in rankings if r["qini"]], "nexis": _parts(results, "modifiers")}
    return sorted(reference for key, reference in REFERENCES.items() if used.get(key, True))


def _effects(results: Json) -> list[str]:
    spec, size = results["spec"], results["family_size"]
    propensity = spec["propensity"]
    source = f"taken from {propensity}" if isinstance(propensity, str) else f"fixed at {propensity}"
    said = [
        f"The effect of {spec['treatment']} on {count(size, 'prespecified outcome')} was estimated "
        f"with a causal forest of {spec['num_trees']:,} trees for each (Athey et al., 2019; seed "
        f"{spec['seed']}), adjusting for {listing(spec['covariates'], 15)}.",
        f"The propensity was {'estimated by a forest' if propensity is None else source}.",
        "Average effects are doubly robust. Rows that lack an outcome were left out for it.",
    ]
    if spec["keep"]:
        kept = (f"{column} is {' or '.join(map(str, v))}" for column, v in spec["keep"].items())
        said.append(f"Only rows where {listing(kept)} were studied.")
    if spec["weight"]:
        said.append(f"Rows were weighted by {spec['weight']}.")
    if spec["cluster"]:
        equal = ", and each cluster counts equally" * spec["equalize_cluster_weights"]
        said.append(f"Standard errors and splits are clustered by {spec['cluster']}{equal}.")
    level = confidence(results["adjusted_level"])
    said.append(
        f"Decisions use {level} intervals"
        + f", a Bonferroni correction of α = {spec['alpha']} for {size} outcomes" * (size > 1)
        + ". E-values (VanderWeele and Ding, 2017) are for the estimate and for that interval's "
        "limit nearest zero."
    )
    return said


def _rules(results: Json, policies: list[Json]) -> list[str]:
    spec = results["spec"]
    named = f", and for {listing(spec['policy_outcomes'])}" if spec["policy_outcomes"] else ""
    searches = (
        "exact search" if all(p["tree"]["exact"] for p in policies) else "a search not always exact"
    )
    engines = listing(
        sorted({"grovr" if p["tree"]["engine"] == "native" else "policytree" for p in policies})
    )
    sizes = dict.fromkeys(f(p["min_node_size"] for p in policies) for f in (min, max))
    said = [
        f"A policy tree (Athey and Wager, 2021; Sverdrup et al., 2020) was sought for each outcome "
        f"whose interval excludes zero{named}.",
        f"Its rewards were out-of-bag doubly robust scores. {percent(spec['test_share'])} of "
        f"{'clusters' if spec['cluster'] else 'rows'} were held out at random, and the tree was "
        f"found on the rest by {searches} in {engines}, with at least "
        f"{' to '.join(map(str, sizes))} rows in a leaf.",
    ]
    if spec["policy_covariates"]:
        said.append(f"It could split on {listing(spec['policy_covariates'], 15)}.")
    if spec["modifiers"]:
        said.append(
            "It was limited to the modifiers that NEXIS (Cadei et al., 2026) certified on the "
            "training rows."
        )
    if spec["lower_is_better"]:
        said.append(f"Scores were negated for {listing(spec['lower_is_better'])}.")
    costs = spec["cost"] if isinstance(spec["cost"], dict) else {"each outcome": spec["cost"]}
    if charged := [f"{cost} for {name}" for name, cost in costs.items() if cost]:
        said.append(f"The cost of treatment, in the outcome's units, was {listing(charged)}.")
    if spec["max_share"] is not None:
        said.append(f"It could treat at most {confidence(spec['max_share'])} of training rows.")
    if spec["max_gap"] is not None:
        said.append(
            f"On those rows, shares treated could differ by at most {100 * spec['max_gap']:g} "
            f"points between groups of {' × '.join(spec['gap_between'] or spec['protected'])}."
        )
    folds = "{repeats} repeats of {folds}-fold".format(**policies[0]["depths"])
    said.append(
        f"Depth was fixed at {spec['depth']}."
        if spec["depth"]
        else f"Depth 2 was preferred to depth 1 only if it gained {spec['depth_threshold']:g} "
        f"standard deviations more in {folds} cross-validation on the "
        "training rows."
    )
    said.append(
        "The tree was then evaluated once on the held-out rows, by paired comparisons, and "
        f"refitted on {spec['refits']:,} other splits to judge its stability by Cohen's kappa. The "
        "verdict is to target only when it is stable and beats every feasible untargeted "
        "alternative."
    )
    if rankings := _parts(results, "ranking"):
        qini = " and the Qini curve (Sverdrup et al., 2025)" * any(r["qini"] for r in rankings)
        said.append(
            "A forest grown on the training rows ranked the held-out rows for RATE (Yadlowsky et "
            f"al., 2025){qini}."
        )
    if _parts(results, "fairness"):
        said.append(
            f"Each rule was audited on the held-out rows by {listing(spec['protected'])}, with "
            "Šidák intervals across groups. Current practice was "
            f"{spec['current'] or 'taken to be the propensity'}."
        )
    return said


def methods(results: Json) -> list[str]:
    """Paragraphs that can go into a paper."""
    policies = _parts(results, "policy")
    rules = _rules(results, policies) if policies else ["No outcome went on to a policy tree."]
    return [" ".join(_effects(results)), " ".join(rules)]


def assumptions(results: Json) -> dict[str, str]:
    return {
        "No unmeasured confounding": premise(results),
        "Overlap": "Every kind of person had a real chance of each arm.",
        "Timing": "The covariates were measured before treatment, and it did not change them.",
        "One treatment, no spillover": "Treatment means the same for all, and one person's "
        "treatment does not change another's outcome.",
        "Missing outcomes": "Estimates describe the rows whose outcome is known. They are biased "
        "if treatment changes whose outcome is known.",
        "The same population": "A rule's value holds for people like these, treated in this way.",
        "Sampling error only": "Intervals leave out error in measurement and in these assumptions.",
        "Splits are not causes": NOT_CAUSES,
    }
