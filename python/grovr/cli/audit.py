"""`grovr audit`."""

from typing import TYPE_CHECKING, Any

import click

from grovr.cli.models import LOWER, model_options
from grovr.cli.options import (
    COMMA_LIST,
    Emit,
    Read,
    emits_table,
    name_and_value,
    number_or_column,
    reads_tables,
)
from grovr.cli.rule import open_rule
from grovr.core.errors import InputError
from grovr.core.files import Json, to_json

if TYPE_CHECKING:
    import pandas as pd

    from grovr.commands.model import Model

ALLOCATING = ("decision", "priority", "current", "cost")


def _assignments(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Json:
    return dict(map(name_and_value, given))


def _bands(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> Json:
    return {
        name: [click.FLOAT(cut, param, ctx) for cut in cuts.split(",")]
        for name, cuts in _assignments(ctx, param, given).items()
    }


@click.command()
@click.argument("data")
@click.option("--protected", type=COMMA_LIST, required=True, help="The attributes to audit.")
@click.option("--rule", metavar="FILE", help="Audit a saved rule.")
@click.option("--decision", metavar="COL", help="Or audit a column of decisions or chances.")
@click.option("--priority", metavar="COL", help="Or audit a ranking, with --share.")
@click.option("--share", type=float, help="The share treated: of a ranking, or a rule's budget.")
@click.option("--scores", type=COMMA_LIST, metavar="CONTROL,TREATED", help="Doubly robust scores.")
@model_options(
    *("outcome", "treatment", "treated", "control", "covariates", "propensity"),
    *("cluster", "weight", "num_trees", "seed"),
)
@click.option("--current", metavar="P|COL", type=number_or_column, help="Current practice.")
@click.option("--cost", metavar="C|COL", type=number_or_column, help="In the outcome's units.")
@LOWER
@click.option(
    "--reference",
    metavar="COL=GROUP",
    multiple=True,
    callback=_assignments,
    help="Measure gaps from this group.  [default: the largest]",
)
@click.option("--bands", metavar="COL=A,B", multiple=True, callback=_bands, help="As age=30,65.")
@click.option("--intersections", default=2, show_default=True, help="Attributes crossed at once.")
@click.option("--level", default=0.95, show_default=True, help="Of the simultaneous intervals.")
@emits_table
@reads_tables
def audit(data: str, model: "Model", read: Read, emit: Emit, **options: Any) -> None:
    """Who gains and who loses under an allocation, and through which proxies?

    Use rows that played no part in choosing the allocation. Without --scores, a causal forest in
    R fits them. With --covariates, proxies are looked for behind any allocation, and a rule is
    compared with the best rules that close its gap in treatment. --json withholds groups of under
    ten rows; the table in --out has them all.

    \b
    Examples:
      grovr audit new.csv --rule study/rules/purpose.json --protected ethnicity,age \\
          --treatment joined --outcome purpose --covariates age,deprivation,loneliness
      grovr audit scored.csv --priority risk --share 0.2 --scores y0,y1 --protected sex
    """
    from grovr.core.columns import find, select
    from grovr.data.read import open_table
    from grovr.fairness.audit import audit_fairness
    from grovr.fairness.text import frontier_text
    from grovr.io.write import write_table
    from grovr.rules.apply import rule_columns

    _check_choices(model, options)
    tree = open_rule(options["rule"], emit.out) if options["rule"] else None
    asked = [*options["protected"], *(tree.variables if tree else ())]
    needs = [*model.names, *asked, *(options["scores"] or ())]
    needs += [options[name] for name in ALLOCATING if isinstance(options[name], str)]
    table = open_table(data, read.reading, needs=needs, whole=False)
    frame = table.typed(needs, text_columns=[model.cluster] if model.cluster else [])
    options |= {"cluster": model.cluster, "weight": model.weight, "propensity": model.propensity}
    if options["scores"]:
        Gamma = frame[[find(frame, name) for name in options["scores"]]]
    else:
        frame, Gamma, options = _fit_scores(model, frame, options, select(frame, asked))

    def given(option: str) -> Any:
        value = options[option]
        return frame[find(frame, value)] if isinstance(value, str) else value

    covariates = select(frame, model.covariates)
    X = frame[covariates] if covariates else None
    if tree:  # Read as `grovr apply` reads them, and with its warnings.
        X = rule_columns(tree, table).loc[frame.index]
        tree.apply(X)
    shared = {"clusters": given("cluster"), "sample_weights": given("weight")}
    groups = frame[select(frame, options["protected"])]
    shared |= {"cost": 0.0 if options["cost"] is None else given("cost")}
    shared |= {"lower_is_better": options["lower_is_better"]}
    bands = {find(groups, name): cuts for name, cuts in options["bands"].items()}
    result = audit_fairness(
        tree or given("decision" if options["priority"] is None else "priority"),
        Gamma,
        groups,
        X=X,
        share=None if tree else options["share"],
        current=given("current"),
        propensity=given("propensity"),
        reference={find(groups, name): group for name, group in options["reference"].items()},
        bands=bands,
        intersections=options["intersections"],
        level=options["level"],
        **shared,
    )
    frontiers = {}
    if tree and X is not None and covariates:
        from grovr.fairness.tradeoff import costs_by_attribute

        X = X.join(frame[[name for name in covariates if name not in select(frame, asked)]])
        search = {"max_share": options["share"], "seed": model.seed}
        frontiers = costs_by_attribute(tree, X, Gamma, groups, bands, **shared, **search)
    if emit.out:
        write_table(result.to_frame(), emit.out)
    if emit.as_json:
        click.echo(to_json(result.to_dict() | {"frontiers": frontiers}))
    else:
        click.echo("\n\n".join([repr(result), *map(frontier_text, frontiers.values())]))


def _check_choices(model: "Model", options: Json) -> None:
    if sum(options[name] is not None for name in ("rule", "decision", "priority")) != 1:
        raise InputError("Give one allocation to audit: --rule, --decision or --priority.")
    if options["rule"] is None and (options["priority"] is None) != (options["share"] is None):
        raise InputError("--priority and --share go together: treat that share, highest first.")
    fitting = [model.treatment, model.outcome]
    if any(fitting) if options["scores"] else not (all(fitting) and model.covariates):
        raise InputError(
            "Give either --scores CONTROL,TREATED, or --treatment, --outcome and --covariates to "
            "fit them."
        )


def _fit_scores(
    model: "Model", frame: "pd.DataFrame", options: Json, asked: list[str]
) -> tuple["pd.DataFrame", "pd.DataFrame", Json]:
    """The usable rows, their scores, and the options with the propensity filled in."""
    from grovr.core.columns import find

    prepared = model.prepare(frame)
    named = {k: find(frame, options[k]) for k in ALLOCATING if isinstance(options[k], str)}
    # The scores depend on the observed treatment, so its chance stands in for it.
    observed = [k for k in ("decision", "current") if named.get(k) == prepared.columns["W"].name]
    for name in (*asked, *(column for k, column in named.items() if k not in observed)):
        prepared.known_before(name)
    forest = prepared.grow()
    filled = ["propensity", *observed, *["current"] * (options["current"] is None)]
    scores = forest.double_robust_scores(engine="native")
    return prepared.frame, scores, options | dict.fromkeys(filled, forest.w_hat)
