"""The methods, assumptions and references of a study, from its actual settings."""

from collections.abc import Iterator

from grovr.display.phrases import confidence, count, listing, percent
from grovr.report.checks import missing
from grovr.report.decision import NOT_CAUSES
from grovr.report.findings import premise
from grovr.report.view import StudyView

# By the words that cite them.
REFERENCES = {
    "Athey et al., 2019": "Athey, Tibshirani and Wager (2019). Generalized random forests. Annals "
    "of Statistics 47(2).",
    "VanderWeele and Ding, 2017": "VanderWeele and Ding (2017). Sensitivity analysis in "
    "observational research: introducing the E-value. Annals of Internal Medicine 167(4).",
    "Athey and Wager, 2021": "Athey and Wager (2021). Policy learning with observational data. "
    "Econometrica 89(1).",
    "Sverdrup et al., 2020": "Sverdrup, Kanodia, Zhou, Athey and Wager (2020). policytree: policy "
    "learning via doubly robust empirical welfare maximization over trees. Journal of Open Source "
    "Software 5(50).",
    "Yadlowsky et al., 2025": "Yadlowsky, Fleming, Shah, Brunskill and Wager (2025). Evaluating "
    "treatment prioritization rules via rank-weighted average treatment effects. Journal of the "
    "American Statistical Association 120(549).",
    "Sverdrup et al., 2025": "Sverdrup, Wu, Athey and Wager (2025). Qini curves for multi-armed "
    "treatment rules. Journal of Computational and Graphical Statistics 34(3).",
    "Cadei et al., 2026": "Cadei, Otchere, Tirivayi, Angeles Tagliaferro, Bargagli-Stoffi and "
    "Locatello (2026). From tokens to policy: causal and interpretable heterogeneous treatment "
    "effects identification. arXiv:2606.17010.",
    "Cui et al., 2023": "Cui, Kosorok, Sverdrup, Wager and Zhu (2023). Estimating heterogeneous "
    "treatment effects with right-censored data via causal survival forests. Journal of the Royal "
    "Statistical Society, Series B 85(2).",
}
LEARNERS = {
    "forest": "a regression forest",
    "ridge": "ridge regression",
    "splines": "adaptive splines",
    "boosting": "gradient boosting",
    "regressor": "a regressor that was supplied",
}
MODELLED = {
    "outcome": "the outcome",
    "propensity": "the propensity",
    "follow_up": "the chance of a known outcome",
}


def _named(study: StudyView, given: object, otherwise: str) -> str:
    """An option that is a number, a column, or one of those for each name."""
    each = given if isinstance(given, dict) else {None: given}
    return listing(
        f"{study.label(value) if isinstance(value, str) else f'{value:,g}'}"
        + (f" for {study.label(name)}" if name else otherwise)
        for name, value in each.items()
        if value
    )


def _propensity(study: StudyView) -> str:
    given, strata = study.spec["propensity"], study.spec["strata"]
    if given == "equal":
        return "The arms were declared equally likely."
    if given is not None:
        source = "taken from" if isinstance(given, str) else "fixed at"
        return f"The propensity was {source} {_named(study, given, '')}."
    if strata:
        return f"The propensity was each arm's share within {study.label(strata)}."
    if study.spec["w_hat"]:
        return f"The propensity was supplied, as {_named(study, study.spec['w_hat'], '')}."
    blended = any("propensity" in o["nuisance"]["learners"] for o in study.outcomes)
    return f"The propensity was estimated{'' if blended else ' by a forest'}."


def _estimation(study: StudyView) -> Iterator[str]:
    spec, size = study.spec, study.results["family_size"]
    each = ", each arm against the control," * study.several_arms
    opening = (
        f"The effect of {study.label(spec['treatment'])} on "
        f"{count(size, 'prespecified outcome')}{each} was estimated"
    )
    kinds = [outcome["nuisance"]["method"] for outcome in study.outcomes]
    forests = (
        kind.replace("_", " ").replace("multi arm", "multi-arm") + "s"
        for kind in dict.fromkeys(kinds)
        if kind != "own_scores"
    )
    if named := listing(forests):
        cited = "Athey et al., 2019" + "; Cui et al., 2023" * ("causal_survival_forest" in kinds)
        yield (
            f"{opening} with {named} of {spec['num_trees']:,} trees ({cited}; seed "
            f"{spec['seed']}), "
            f"adjusting for {study.labels(spec['covariates'])}."
        )
    else:
        yield f"{opening} from scores."
    if spec["scores"]:
        yield (
            f"The scores for {study.labels(spec['scores'])} were supplied, and only averaged here."
        )
    yield _propensity(study)
    blends = [outcome["nuisance"]["learners"] for outcome in study.outcomes]
    if modelled := [words for part, words in MODELLED.items() if any(part in b for b in blends)]:
        used = {
            name for b in blends for shares in b.values() for name, x in shares.items() if x > 0
        }
        yield (
            f"Models for {listing(modelled)} were blends of several learners, weighted by their "
            f"out-of-sample error. Those given any weight were "
            f"{listing(words for name, words in LEARNERS.items() if name in used)}."
        )
    if spec["y_hat"]:
        yield f"Predictions of {study.labels(spec['y_hat'])} were supplied."
    yield "Average effects are doubly robust."
    if any(map(missing, study.outcomes)):
        yield (
            "Rows that lack an outcome were left out for it."
            if spec["complete_cases"]
            else "Missing outcomes were corrected for by modelling both the outcome and the chance "
            "that it is known, so that effects cover those who were lost."
        )


def _designs(study: StudyView) -> Iterator[str]:
    spec = study.spec
    if spec["keep"]:
        kept = (f"{study.label(c)} is {' or '.join(map(str, v))}" for c, v in spec["keep"].items())
        yield f"Only rows where {listing(kept)} were studied."
    if spec["event"]:
        yield (
            f"Censoring of {study.labels(spec['event'])} was corrected for, up to the horizon, "
            "with "
            "estimated hazards of the event and of censoring."
        )
    if spec["before"]:
        yield (
            f"For {study.labels(spec['before'])}, the outcome was the change since the earlier "
            "measurement."
        )
    if spec["received"]:
        yield (
            f"The effect on compliers is the offer's effect on the outcome over its effect on "
            f"{study.label(spec['received'])}, with Fieller's interval."
        )
    if spec["subgroups"]:
        yield (
            f"Subgroups of {study.labels(spec['subgroups'])} were prespecified. Each was compared "
            "with the rest, correcting for the groups by Bonferroni's method and for the columns "
            "by Holm's."
        )
    if spec["weight"]:
        yield f"Rows were weighted by {study.label(spec['weight'])}."
    if spec["cluster"]:
        equal = ", and each cluster counts equally" * spec["equalize_cluster_weights"]
        yield f"Standard errors and splits are clustered by {study.label(spec['cluster'])}{equal}."
    corrected = (
        f", a Bonferroni correction of α = {spec['alpha']} for {study.comparisons} comparisons"
    )
    yield f"Findings use {confidence(study.level)} intervals{corrected * (study.comparisons > 1)}."
    if study.needs_evalues:
        yield (
            "E-values (VanderWeele and Ding, 2017) are for the estimate and for that interval's "
            "limit nearest zero."
        )


def _learner(study: StudyView) -> Iterator[str]:
    spec = study.spec
    units = "clusters" if spec["cluster"] else "rows"
    yield (
        "A policy tree (Athey and Wager, 2021; Sverdrup et al., 2020) was sought for each outcome "
        "with a sound effect estimate. The learner smoothed the doubly robust scores of its "
        "training rows with an ensemble of shallow trees, and searched for the best tree on the "
        "result."
    )
    yield (
        f"Depth was fixed at {spec['depth']}."
        if spec["depth"]
        else "Each level, up to two, had to add a set gain on those rows."
    )
    if spec["test_share"] is None:
        yield (
            f"It was judged by rotated sequential validation: {units} were dealt into five folds, "
            "twice, and in each of ten orders every fold after the first was judged on a rule "
            "learnt from the folds before it. Intervals are for the mean gain of those rules, and "
            "the printed rule was then learnt from all rows."
        )
    else:
        yield (
            f"{percent(spec['test_share'])} of {units} were held out at random, and the tree was "
            "judged once on them, by paired comparisons."
        )
    if spec["max_share"] is not None or spec["budget"] is not None:
        limit = (
            f"{confidence(spec['max_share'])} of those enrolled"
            if spec["budget"] is None
            else f"{study.money(spec['budget'])} for each person enrolled"
        )
        yield (
            f"The budget was at most {limit}. Leaves were served in order, with a lottery where "
            "it ran out."
        )
    others = (
        "the judged rules"
        if spec["test_share"] is None
        else f"{spec['refits']:,} refits on other splits"
    )
    levels = {confidence(o["policy"]["level"]) for o in study.decided if o.policy}
    yield (
        f"Stability is its agreement with {others}, by a weighted Cohen's kappa. The verdict is to "
        "target only when the rule is stable and beats every untargeted use of the same means"
        f"{''.join(f', by {level} intervals' for level in levels)}."
    )


def _rules(study: StudyView) -> Iterator[str]:
    spec, decided = study.spec, study.decided
    yield from study.made["learner"] if "learner" in study.made else _learner(study)
    if spec["policy_covariates"]:
        yield f"A rule could split on {study.labels(spec['policy_covariates'])}."
    if part := study.results.get("representation"):
        yield f"It could use the candidates made from the {part['kind'] or 'observation'}s."
    if any(outcome.searches for outcome in decided):
        yield (
            "It was limited to the modifiers that NEXIS (Cadei et al., 2026) certified on its "
            "own training rows."
        )
    if spec["lower_is_better"]:
        yield f"Scores were negated for {study.labels(spec['lower_is_better'])}."
    if spec["overall"]:
        yield (
            "One more rule was learnt for a weighted sum of outcomes, each in its standard "
            "deviations."
        )
    if costs := _named(study, spec["cost"], " for each outcome"):
        yield f"The cost of treatment, in the outcome's units, was {costs}."
    if prices := _named(study, spec["price"], ""):
        yield (
            "The price of treating one person was "
            f"{prices}{', paid only on take-up' * bool(spec['received'])}."
        )
    if worths := _named(study, spec["worth"], ""):
        yield f"A unit of outcome was worth {worths}."
    if spec["max_gap"] is not None:
        between = " × ".join(map(study.label, spec["gap_between"] or spec["protected"]))
        yield (
            "On the training rows, shares treated could differ by at most "
            f"{100 * spec['max_gap']:g} points between groups of {between}."
        )
    if rankings := [outcome["ranking"] for outcome in decided if outcome["ranking"]]:
        qini = " and the Qini curve (Sverdrup et al., 2025)" * any(r["qini"] for r in rankings)
        given = f", or for {study.labels(spec['predicted'])} the predictions supplied," * bool(
            spec["predicted"]
        )
        yield (
            f"A forest{given} ranked rows that it had not seen, for RATE (Yadlowsky et al., "
            f"2025){qini}."
        )
    if any(outcome["fairness"] for outcome in decided):
        yield (
            f"Each rule was audited by {study.labels(spec['protected'])}, with Šidák intervals "
            "across groups."
        )
    if spec["current"]:
        yield f"Current practice was {study.label(spec['current'])}."


def methods(study: StudyView) -> list[str]:
    """Paragraphs that can go into a paper."""
    ruled = study.made.get("learner", True) and (
        any(outcome.policy for outcome in study.decided) or any(o.sound for o in study.outcomes)
    )
    rules = _rules(study) if ruled else ["No outcome went on to a policy tree."]
    return [" ".join(_estimation(study)), " ".join(_designs(study)), " ".join(rules)]


def references(study: StudyView) -> list[str]:
    """Those that the methods cite."""
    text = " ".join(methods(study))
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)


def assumptions(study: StudyView) -> dict[str, str]:
    spec = study.spec
    lost = (
        "Among people with the same covariates and arm, those who were lost fared as the others "
        "did."
    )
    if spec["complete_cases"]:
        lost = (
            "Estimates describe the rows whose outcome is known. They are biased if treatment "
            "changes whose outcome is known."
        )
    candidates = {
        "Randomisation" if study.randomised else "No unmeasured confounding": premise(study),
        "Overlap": "Every kind of person had a real chance of each arm.",
        "Timing": "The covariates were measured before treatment, and it did not change them.",
        "One treatment, no spillover": "Treatment means the same for all, and one person's "
        "treatment does not change another's outcome.",
        "Missing outcomes": any(map(missing, study.outcomes)) and lost,
        "Censoring": spec["event"]
        and "Among people with the same covariates and arm, the end of "
        "follow-up says nothing about when the event would have come.",
        "Parallel trends": spec["before"]
        and not study.randomised
        and "Without treatment, people "
        "with the same covariates would have changed alike in both arms.",
        "Compliers": spec["received"]
        and "The offer changes the outcome only through take-up, and "
        "puts nobody off a treatment that they would otherwise take.",
        "Supplied figures": any(spec[key] for key in ("scores", "predicted", "y_hat", "w_hat"))
        and "The scores or predictions that were supplied came from models that did not see the "
        "row's own outcome.",
        "Prices": spec["price"] is not None
        and "Prices, and what an outcome is worth, are as given. "
        "Intervals allow for no doubt about them.",
        "The same population": "A rule's value holds for people like these, treated in this way.",
        "Sampling error only": "Intervals leave out error in measurement and in these assumptions.",
        "Splits are not causes": any(o.policy and o.tree.depth for o in study.decided)
        and NOT_CAUSES,
    }
    return {name: text for name, text in candidates.items() if text}
