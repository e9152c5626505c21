"""`grovr apply` and `grovr explain`: using a saved rule, without R."""

from dataclasses import replace
from typing import Any

import click

from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, name_and_value, reads_tables
from grovr.core.files import to_json


@click.command()
@click.argument("rule")
@click.argument("data", required=False)
@click.option("--column", default="action", show_default=True, help="Name of the new column.")
@click.option("--keep", type=COMMA_LIST, default=(), help="Copy only these columns or patterns.")
@click.option("--reasons", is_flag=True, help="Add each row's leaf, its condition and any doubt.")
@click.option("--strict", is_flag=True, help="Refuse missing values and unseen levels.")
@click.option("--sql", is_flag=True, help="Print the rule as a SQL CASE expression instead.")
@click.option(
    "--dialect", type=click.Choice(["sqlite", "postgresql"]), default="sqlite", show_default=True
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
    sql: bool,
    dialect: Any,
    read: Read,
    emit: Emit,
) -> None:
    """Give each row of DATA its action under a saved RULE.

    The file's own columns are copied as they are. A missing value takes the side that the rule
    keeps for it, an unseen level counts as none of the known ones, and both are counted on stderr.

    \b
    Examples:
      grovr apply study/rules/earnings.json applicants.csv --out decisions.csv
      grovr apply study/rules/earnings.json --sql > rule.sql
    """
    from grovr.commands.rule import open_rule, rule_columns, with_actions
    from grovr.data.read import open_table

    if sql == (data is not None) or (sql and emit.out):
        raise click.UsageError("Give either a DATA file, or --sql with no DATA and no --out.")
    tree = open_rule(rule, emit.out)
    if data is None:
        text = tree.to_sql(dialect=dialect)
        click.echo(to_json({"dialect": dialect, "sql": text}) if emit.as_json else text)
        return
    table = open_table(data, read.reading, needs=tree.variables)
    assignment = tree.apply(rule_columns(tree, table), strict=strict)
    frame = with_actions(table, assignment, name=column, keep=keep, reasons=reasons)
    # Semicolons go with decimal commas, so the copy keeps them.
    emit(frame, separator=";" if table.separator == ";" else None)
    click.echo(assignment.summary(), err=True)


@click.command()
@click.argument("rule")
@click.argument("data", required=False)
@click.option("--id", "identity", metavar="COL=VALUE", help="The record with this id.")
@click.option("--position", type=click.IntRange(min=1), help="The Nth record; the first is 1.")
@click.option("--row", type=int, help="The record in this row, as a spreadsheet numbers it.")
@click.option(
    "--set", "values", type=COMMA_LIST, multiple=True, metavar="COL=VALUE,…", help="With no DATA."
)
@click.option("--json", "as_json", is_flag=True, help="Print only JSON.")
@reads_tables
def explain(
    rule: str,
    data: str | None,
    identity: str | None,
    position: int | None,
    row: int | None,
    values: tuple[tuple[str, ...], ...],
    as_json: bool,
    read: Read,
) -> None:
    """Say why a saved RULE gives one record its action, and how near each cut-off it was.

    \b
    Examples:
      grovr explain study/rules/earnings.json applicants.csv --id person=00417
      grovr explain study/rules/earnings.json --set age=34,region=North
    """
    from grovr.commands.rule import find_record, open_rule, rule_columns
    from grovr.data.read import one_record, open_table

    chosen = sum(option is not None for option in (identity, position, row, values or None))
    if chosen > 1 or (data is None) != bool(values):
        raise click.UsageError("Give DATA with one of --id, --position and --row, or --set alone.")
    tree = open_rule(rule)
    if data is None:
        pairs = [name_and_value(item) for items in values for item in items]
        explanation = tree.explain(rule_columns(tree, one_record(pairs, read.reading, "--set")))
    else:
        table = open_table(data, read.reading, needs=tree.variables)
        pair = None if identity is None else name_and_value(identity)
        row, subject = find_record(table, identity=pair, position=position, row=row)
        explanation = replace(tree.explain(rule_columns(tree, table), row=row), subject=subject)
    click.echo(to_json(explanation.to_dict()) if as_json else explanation)
