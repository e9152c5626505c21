"""`grovr apply` and `grovr explain`: using a saved rule, without R."""

from typing import Any

import click

from grovr.cli.models import by_arm
from grovr.cli.options import (
    COMMA_LIST,
    Command,
    Emit,
    Read,
    emits_table,
    name_and_value,
    reads_tables,
)
from grovr.cli.represent_options import NEW_OBSERVATIONS
from grovr.core.files import to_json

ALLOW_MISSING = click.option(
    "--allow-missing", is_flag=True, help="Accept a rule's column that nearly all rows lack."
)
UNRECOMMENDED = click.option(
    "--unrecommended", is_flag=True, help="Use a study's best tree, whatever its verdict."
)


def draws_lots(command: Command) -> Command:
    """Add the options that say how a lottery is drawn."""
    for name, kind, metavar, default, text in (
        ("--seed", int, "S", 1, "The same seed and ids give the same draw.  [default: 1]"),
        ("--draw-by", str, "COL", None, "Ids to draw lots by.  [default: each row's position]"),
        ("--places", int, "N", None, "Treat at most N: leaves in order, then by lottery."),
    ):
        click.option(name, type=kind, metavar=metavar, default=default, help=text)(command)
    return command


@click.command()
@click.argument("rule")
@click.argument("data", required=False)
@click.option("--column", default="action", show_default=True, help="Name of the new column.")
@click.option("--keep", type=COMMA_LIST, default=(), help="Copy only these columns or patterns.")
@click.option("--reasons", is_flag=True, help="Add each row's leaf, condition, doubts and ticket.")
@click.option("--strict", is_flag=True, help="Refuse missing values and unseen levels.")
@ALLOW_MISSING
@draws_lots
@click.option("--funds", type=float, metavar="AMOUNT", help="As many places as this money covers.")
@click.option("--price", metavar="P|COL|ARM=…", type=by_arm, help="Of one place, with --funds.")
@UNRECOMMENDED
@NEW_OBSERVATIONS
@click.option("--sql", is_flag=True, help="Print the rule as a SQL CASE expression instead.")
@click.option(
    "--dialect",
    type=click.Choice(["sqlite", "postgresql", "duckdb"]),
    default="sqlite",
    show_default=True,
)
@reads_tables
@emits_table
def apply(
    rule: str,
    data: str | None,
    column: str,
    keep: tuple[str, ...],
    reasons: bool,
    strict: bool,
    allow_missing: bool,
    unrecommended: bool,
    sql: bool,
    dialect: Any,
    funds: float | None,
    price: Any,
    read: Read,
    emit: Emit,
    **draw: Any,
) -> None:
    """Give each row of DATA its action under a saved RULE.

    The file's own columns are copied as they are. A missing value takes the side that the rule
    keeps for it, an unseen level counts as none of the known ones, and both are counted on stderr.

    \b
    Examples:
      grovr apply study/rules/earnings.json applicants.csv --out decisions.csv
      grovr apply study/rules/earnings.json applicants.csv --places 50 --draw-by person
      grovr apply study/rules/earnings.json --sql --draw-by person > rule.sql
    """
    from grovr.commands.rule import assign_file, open_rule, with_actions, with_observations

    if sql == (data is not None) or (sql and emit.out):
        raise click.UsageError("Give either a DATA file, or --sql with no DATA and no --out.")
    if (funds is None) != (price is None):
        raise click.UsageError("--funds and --price go together.")
    if funds is not None and (sql or draw["places"] is not None):
        raise click.UsageError("--funds works out the places from DATA. Give no --places or --sql.")
    tree = with_observations(open_rule(rule, emit.out, unrecommended=unrecommended), draw)
    if data is None:
        text = tree.to_sql(dialect=dialect, **draw)
        click.echo(to_json({"dialect": dialect, "sql": text}) if emit.as_json else text)
        return
    draw |= {"funds": funds, "price": price}
    table, assignment = assign_file(
        tree, data, read.reading, strict=strict, allow_missing=allow_missing, **draw
    )
    frame = with_actions(table, assignment, name=column, keep=keep, reasons=reasons)
    # Semicolons go with decimal commas, so the copy keeps them.
    emit(frame, separator=";" if table.separator == ";" else None, private=True)
    click.echo(assignment.summary(), err=True)
    if funds is not None:
        click.echo(f"The funds pay for {assignment.draw.places:,} places.", err=True)


@click.command()
@click.argument("rule")
@click.argument("data", required=False)
@click.option("--id", "identity", metavar="COL=VALUE", help="The record with this id.")
@click.option("--position", type=click.IntRange(min=1), help="The Nth record; the first is 1.")
@click.option("--row", type=int, help="The record in this row, as a spreadsheet numbers it.")
@click.option(
    "--set", "values", type=COMMA_LIST, multiple=True, metavar="COL=VALUE,…", help="With no DATA."
)
@draws_lots
@UNRECOMMENDED
@NEW_OBSERVATIONS
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
@reads_tables
def explain(
    rule: str,
    data: str | None,
    identity: str | None,
    position: int | None,
    row: int | None,
    values: tuple[tuple[str, ...], ...],
    unrecommended: bool,
    as_json: bool,
    read: Read,
    **draw: Any,
) -> None:
    """Say why a saved RULE gives one record its action, and how near each cut-off it was.

    To explain a lottery's result, give the --seed, --draw-by and --places that it was drawn with.

    \b
    Examples:
      grovr explain study/rules/earnings.json applicants.csv --id person=00417
      grovr explain study/rules/earnings.json --set age=34,region=North
    """
    from grovr.commands.rule import explain_in_file, explain_typed, open_rule, with_observations

    chosen = sum(option is not None for option in (identity, position, row, values or None))
    if chosen > 1 or (data is None) != bool(values):
        raise click.UsageError("Give DATA with one of --id, --position and --row, or --set alone.")
    tree = with_observations(open_rule(rule, unrecommended=unrecommended), draw)
    if data is None:
        pairs = [name_and_value(item) for items in values for item in items]
        explanation = explain_typed(tree, pairs, read.reading, **draw)
    else:
        record = None if identity is None else name_and_value(identity), position, row
        explanation = explain_in_file(tree, data, read.reading, record, **draw)
    click.echo(to_json(explanation.to_dict()) if as_json else explanation)
