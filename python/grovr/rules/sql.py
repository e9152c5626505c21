"""A rule as one SQL CASE expression."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from grovr.core.checks import check_choice
from grovr.core.errors import InputError
from grovr.rules.conditions import Conditions
from grovr.rules.dialects import FALSE, TRUE, WRITERS, Dialect, Writer
from grovr.rules.lottery import TICKETS, check_draw, offer, purpose_of, queue_ranks, winning_tickets
from grovr.rules.nodes import Leaf, Node
from grovr.rules.rule import Rule

# Until the end, a NUL marks each line break of ours, so that one in a user's text is not indented.
BREAK = "\n\0"
NEVER = 2**31 - 1  # The turn of a row that is not in the queue.


def to_sql(
    rule: Rule,
    *,
    dialect: Dialect = "sqlite",
    seed: int = 1,
    places: int | None = None,
    draw_by: str | None = None,
) -> str:
    """An expression that gives each row of a table the action that `predict` would.

    A lottery, and `places`, need `draw_by`: the name of a column of ids. Where `predict` would
    refuse a value, such as text among numbers, the database gives NULL or an error.
    """
    check_choice("dialect", dialect, list(WRITERS))
    check_draw(seed, places)
    draws = rule.has_lottery or places is not None
    if draws and not isinstance(draw_by, str):
        raise InputError(
            "A table's rows have no order, so a lottery in SQL needs ids. Name their column in "
            "draw_by."
        )
    query = Query(WRITERS[dialect](), rule.narrowed(), seed, draw_by if draws else None)
    body = query.cases(query.action) if places is None else query.placed(places)
    return f"/* A grovr rule, for {query.sql.title} */\n{query.guarded(body, 'NULL')}"


def _case(branches: Iterable[tuple[str, str]], otherwise: str) -> str:
    parts = [f"WHEN {test}{BREAK}  THEN {value}" for test, value in branches]
    indented = BREAK.join(["CASE", *parts, f"ELSE {otherwise}"]).replace(BREAK, f"{BREAK}    ")
    return f"{indented}{BREAK}END"


@dataclass(frozen=True)
class Query:
    sql: Writer
    rule: Rule
    seed: int
    draw_by: str | None

    def cases(self, at_leaf: Callable[[Leaf], str], node: Node | None = None) -> str:
        node = node or self.rule.root
        if isinstance(node, Leaf):
            return at_leaf(node)
        feature = self.rule.encoding.features[node.feature]
        tests, side = Conditions(self.sql, feature.column), TRUE if node.missing_left else FALSE
        # Only CASE is sure not to cast a mark such as NA before it has been found missing.
        left = _case(((t, side) for t in tests.missing()), tests.goes_left(feature.level, node))
        return _case([(left, self.cases(at_leaf, node.left))], self.cases(at_leaf, node.right))

    def guarded(self, body: str, refusal: str) -> str:
        """`refusal` for a row with no id, or with a value that is not of its column's kind."""
        guards = [f"COALESCE({self.sql.text(self.draw_by)}, '') = ''"] if self.draw_by else []
        for column in self.rule.encoding.columns:
            tests = Conditions(self.sql, column)
            if readable := tests.readable():
                guards.append(_case(((t, FALSE) for t in tests.missing()), f"NOT {readable}"))
        if guards or not body.startswith("CASE"):
            body = _case(((guard, refusal) for guard in guards or [FALSE]), body)
        return body.replace("\0", "")

    def action(self, leaf: Leaf) -> str:
        won, lost = (self.sql.literal(self.rule.actions[a]) for a in (leaf.action, leaf.otherwise))
        if not leaf.is_lottery:
            return won if leaf.chance else lost
        return _case([(f"{self.ticket(purpose_of(leaf))} < {winning_tickets(leaf)}", won)], lost)

    def placed(self, places: int) -> str:
        """COUNT gives equal tickets the later turn, as `Draw.turns` does."""
        ends, control = self.rule.ends, self.rule.control
        ranks = dict(zip(ends, queue_ranks(ends, control), strict=True))
        rank = self.guarded(self.cases(lambda leaf: str(ranks[leaf] or NEVER)), str(NEVER))
        turn = f"COUNT(*) OVER (ORDER BY {rank},{BREAK}{self.ticket('place')})"
        offered = self.cases(lambda leaf: self.action(offer(leaf, control) or Leaf(control)))
        return _case([(f"{turn} <= {places}", offered)], self.action(Leaf(control)))

    def ticket(self, purpose: str) -> str:
        """`lottery.tickets`, one character at a time."""
        text = self.sql.text(str(self.draw_by))
        stem = f"RTRIM({text}, '0')"
        whole = f"{text} LIKE '_%.%0' AND LTRIM({stem}, '-0123456789') = '.'"  # 7.0 is 7.
        id = f"CASE WHEN {whole} THEN RTRIM({stem}, '.') ELSE {text} END"
        base = f"(state + {self.sql.code_of}(rest))"
        power = base + f" * {base} % {TICKETS}" * 4
        lines = [
            "(WITH RECURSIVE grovr_draw(state, rest) AS (",
            f"  SELECT CAST(0 AS BIGINT), '{self.seed}:' || {id} || ':{purpose}'",
            f"  UNION ALL SELECT {power}, SUBSTR(rest, 2)",
            "  FROM grovr_draw WHERE rest <> ''",
            ") SELECT state FROM grovr_draw WHERE rest = '')",
        ]
        return BREAK.join(lines)
