"""Learn a rule, judge it on rows that did not choose it, and give a verdict."""

from typing import Literal

from grovr.core.arrays import TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.data.prices import Price, charge, read_prices
from grovr.data.scores import Cost, as_scores
from grovr.policy.groups import check_gap, gap_groups, protected_table
from grovr.policy.judging.validation import Validation
from grovr.policy.problem import Problem
from grovr.policy.result import Policy
from grovr.policy.settings import PolicySettings
from grovr.rules.allocation import arm_chances


def learn_policy(
    X: TableLike,
    Gamma: TableLike | Scores,
    *,
    control: object = None,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    lower_is_better: bool = False,
    cost: Cost = 0.0,
    price: Price | None = None,
    worth: float | None = None,
    budget: float | None = None,
    max_share: float | None = None,
    max_gap: float | None = None,
    protected: TableLike | None = None,
    current: TableLike | None = None,
    depth: Literal[1, 2] | None = None,
    depth_threshold: float | None = None,
    outcome_sd: float | None = None,
    min_node_size: int | None = None,
    test_share: float | None = None,
    refits: int = 200,
    alpha: float = 0.05,
    engine: Literal["auto", "r", "native"] = "auto",
    seed: int = 1,
    threads: int | None = None,
) -> Policy:
    """Learn who should get which arm, and estimate the gain on rows that did not choose the rule.

    Args:
        X: The covariates that the rule may split on.
        Gamma: A column of doubly robust scores for each of two to ten arms.
        control: The untreated arm, unless the names of Gamma's columns leave no doubt.
        clusters: Ids of the units sampled or assigned together. Folds keep them whole.
        sample_weights: Each row's weight. Scores do not carry the forest's, so pass them again.
        cost: What treatment costs in the outcome's units, or a dict with each arm's.
        price: What treating a row costs in money: a number, a column, or either for each arm.
        worth: The money that a unit of the outcome is worth, so that prices count as costs.
        budget: The most money to spend, for each row.
        max_share: The largest share that may get any treatment.
        max_gap: The largest gap in share treated between any two `protected` groups.
        protected: The attributes between whose groups `max_gap` holds. They never decide.
        current: Today's allocation, to compare with: arms' names, 0 and 1, or chances.
        outcome_sd: The unit of `depth_threshold`. By default half the SD of the scores'
            differences, which is about the outcome's in a balanced trial.
        test_share: Learn on the other rows and judge on this share, once, with no refit.

    The other options are described in `PolicySettings`.
    """
    settings = PolicySettings(
        max_share=max_share,
        budget=budget,
        max_gap=max_gap,
        depth=depth,
        depth_threshold=depth_threshold,
        min_node_size=min_node_size,
        test_share=test_share,
        refits=refits,
        alpha=alpha,
        engine=engine,
        seed=seed,
    )
    check_gap(max_gap, protected)
    if outcome_sd is not None:
        check_number("outcome_sd", outcome_sd, 0)
    if threads is not None:
        check_number("threads", threads, 1, whole=True)
    rows, encoding = Rows.of(X), Encoding.fit(X)
    scores = as_scores(
        rows,
        Gamma,
        control=control,
        clusters=clusters,
        sample_weights=sample_weights,
        lower_is_better=lower_is_better,
        cost=cost,
    )
    prices = None if price is None else read_prices(rows, price, scores.arms)
    groups = None if protected is None else gap_groups(protected_table(rows, protected, encoding))
    problem = Problem(
        encoding.transform(X),
        encoding,
        rows.index,
        charge(scores, prices, worth),
        settings,
        groups=groups,
        prices=prices,
        worth=worth,
        current=None if current is None else arm_chances(rows, current, "current", scores.arms),
        outcome_sd=outcome_sd,
        threads=threads,
    )
    return solve(problem, level=1 - alpha)


def solve(problem: Problem, *, level: float) -> Policy:
    validation = Validation.of(problem)
    policy = Policy(validation, validation if validation.rotated else validation.refit(), level)
    _ = policy.verdict  # The work, and any refusal, belong to this call.
    return policy
