"""`grovr tree`: the best rule for rewards that are already in a file."""

from typing import TYPE_CHECKING, Any

import click

from grovr.cli.options import COMMA_LIST, Read, reads_tables
from grovr.core.errors import InputError
from grovr.core.files import to_json

if TYPE_CHECKING:
    from grovr.rules.tree import PolicyTree


@click.command()
@click.argument("data", type=click.Path(dir_okay=False, allow_dash=True))
@click.option(
    "--covariates", type=COMMA_LIST, required=True, help="Names, or patterns such as 'x*'."
)
@click.option(
    "--rewards",
    type=COMMA_LIST,
    required=True,
    help="A column for each action. Under a cap: control, then treatment.",
)
@click.option("--depth", type=int, default=2, show_default=True, help="Exact from 0 to 3.")
@click.option("--search-depth", type=int, help="Approximate: look only this many levels ahead.")
@click.option(
    "--min-node-size", type=int, default=1, show_default=True, help="Fewest rows in a leaf."
)
@click.option("--weight", metavar="COL", help="Row weights.")
@click.option("--max-share", type=float, help="Treat at most this share, from 0 to 1.")
@click.option(
    "--max-gap", type=float, help="Largest gap in share treated between protected groups."
)
@click.option("--protected", type=COMMA_LIST, help="The attributes that --max-gap is for, crossed.")
@click.option(
    "--engine", type=click.Choice(["auto", "r", "native"]), default="auto", show_default=True
)
@click.option("--split-step", type=int, default=1, help="Approximate: policytree's split.step.")
@click.option("--threads", type=int, help="For the native search.  [default: all cores]")
@click.option("--force", is_flag=True, help="Search on, however long it takes.")
@click.option(
    "--out", type=click.Path(dir_okay=False), help="Save the rule as JSON, for grovr apply."
)
@click.option("--json", "as_json", is_flag=True, help="Print only the rule's JSON.")
@reads_tables
def tree(
    data: str,
    covariates: tuple[str, ...],
    rewards: tuple[str, ...],
    search_depth: int | None,
    weight: str | None,
    max_share: float | None,
    max_gap: float | None,
    protected: tuple[str, ...] | None,
    out: str | None,
    as_json: bool,
    read: Read,
    **options: Any,
) -> None:
    """Find the policy tree with the largest reward.

    The reward shown is on the rows that were fitted, and overstates the rule's value. For a
    held-out value, use `grovr study`.

    \b
    Example:
      grovr tree scores.csv --covariates 'age,x*' --rewards control,treated \\
          --min-node-size 50 --max-share 0.3 --out rule.json
    """
    from grovr.core.columns import find, select
    from grovr.display.progress import progress
    from grovr.policy.fit import hybrid_policy_tree, policy_tree

    if search_depth is not None and (max_share, max_gap, protected) != (None, None, None):
        raise InputError("Caps need the exact search, to depth 2. Leave out --search-depth.")
    frame = read(data, columns=[*covariates, *rewards, weight, *(protected or ())])
    X, Gamma = frame[select(frame, covariates)], frame[select(frame, rewards)]
    if both := [name for name in Gamma if name in X]:
        raise InputError(f"{both[0]!r} is both a reward and a covariate. Narrow --covariates.")
    weights = None if weight is None else frame[find(frame, weight)]
    with progress("Searching"):
        if search_depth is None:
            options |= {"max_share": max_share, "max_gap": max_gap}
            groups = frame[select(frame, protected)] if protected else None
            rule = policy_tree(X, Gamma, sample_weights=weights, protected=groups, **options)
        else:
            options |= {"search_depth": search_depth}
            rule = hybrid_policy_tree(X, Gamma, sample_weights=weights, **options)
    click.echo(to_json(rule.to_dict()) if as_json else _summary(rule, X, weights))
    if out is not None:
        rule.save(out)
        click.echo(f"Wrote the rule to {out}", err=True)


def _summary(rule: "PolicyTree", X: Any, weights: Any) -> str:
    import numpy as np

    from grovr.data.inputs import Rows

    given, weights = rule.predict(X), Rows.of(X).weights(weights)
    shares = (f"{name} {np.average(given == name, weights=weights):.1%}" for name in rule.actions)
    lines = [repr(rule), "", f"Shares: {', '.join(shares)}"]
    lines.append(f"Mean reward on these {len(X):,} rows: {rule.reward:.6g}")
    if rule.bound is not None:
        lines.append(f"No tree within the caps exceeds {rule.bound:.6g}")
    return "\n".join(lines)
