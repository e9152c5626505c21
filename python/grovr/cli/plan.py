"""`grovr plan`."""

from typing import Any

import click

from grovr.core.files import to_json


@click.command()
@click.argument("study", type=click.Path(file_okay=False), required=False)
@click.option("--effect", type=float, help="The average effect to show, in the outcome's units.")
@click.option("--gain", type=float, help="Or a rule's gain a person over not targeting.")
@click.option("--outcome", metavar="NAME", help="Which of the study's outcomes.")
@click.option("--arm", metavar="NAME", help="Which of its arms.  [default: the noisiest]")
@click.option("--sd", type=float, help="Without a study: the outcome's standard deviation.")
@click.option("--rate", type=float, help="Or the share of controls with a yes-or-no outcome.")
@click.option("--explained", type=float, help="The share of its variance that covariates explain.")
@click.option("--arms", type=int, help="With the control.  [default: 2]")
@click.option("--treated-share", type=float, help="Assigned to treatment.  [default: equal arms]")
@click.option("--drop-out", type=float, help="The share whose outcome will be missing.")
@click.option("--cluster-size", type=float, help="The mean size of clusters assigned whole.")
@click.option("--icc", type=float, help="The correlation of outcomes within a cluster.")
@click.option("--cluster-cv", type=float, help="The SD of the clusters' sizes over their mean.")
@click.option("--share", type=float, help="That the rule treats.  [default: the study's, or 0.5]")
@click.option("--max-share", type=float, help="Or a budget that it fills, against a lottery.")
@click.option(
    "--average-effect", type=float, help="Of treating everyone, net.  [default: the study's, or 0]"
)
@click.option(
    "--covariates", type=int, help="To find the rule among.  [default: the study's, or 10]"
)
@click.option("--whole-clusters", is_flag=True, help="The rule treats all of a cluster or none.")
@click.option("--fixed-rule", is_flag=True, help="The rule is chosen before the trial.")
@click.option("--outcomes", type=int, help="The size of the family.  [default: the study's, or 1]")
@click.option("--alpha", type=float, help="Its error rate.  [default: the study's, or 0.05]")
@click.option("--power", default=0.8, show_default=True)
@click.option("--trials", default=256, show_default=True, help="Simulated, to plan finding a rule.")
@click.option("--seed", default=1, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
def plan(study: str | None, as_json: bool, **options: Any) -> None:
    """How large must the next trial be, to show an effect or a gain from targeting?

    With the folder of a finished STUDY, the next is taken to be like it. Otherwise state --sd or
    --rate, and the design. A plan to find a rule simulates trials, for about half a minute.

    \b
    Examples:
      grovr plan results --outcome purpose --gain 0.05
      grovr plan --effect 0.2 --sd 1 --cluster-size 25 --icc 0.05 --drop-out 0.1
      grovr plan --effect -0.02 --rate 0.1 --arms 3
    """
    from grovr.policy.planning.plan import plan_trial
    from grovr.study.study import load_study

    found = plan_trial(None if study is None else load_study(study), **options)
    click.echo(to_json(found.to_dict()) if as_json else repr(found))
