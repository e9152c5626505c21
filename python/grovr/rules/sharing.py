"""A saved rule is passed around, so it keeps nothing of its data that it does not need."""

from collections.abc import Collection
from dataclasses import replace

from grovr.core.files import Json, plain
from grovr.data.encoding import Column, Encoding
from grovr.io.reading import MISSING_MARKS
from grovr.rules.nodes import splits_of
from grovr.rules.rule import Rule

RARE = "(rare levels)"  # Stands in a column's levels for all that are left out.
WIDEST = 1_000_000


def encoding_to_dict(rule: Rule) -> Json:
    """The columns that the rule reads, and where they stand in an array."""
    features, columns = rule.encoding.features, rule.encoding.columns
    asked: dict[str, set[str | None]] = {}
    for feature in (features[split.feature] for split in splits_of(rule.root)):
        asked.setdefault(feature.column.name, set()).add(feature.level)
    positions = [position for position, column in enumerate(columns) if column.name in asked]
    kept = (_without_rare_levels(columns[i], asked[columns[i].name]) for i in positions)
    content: Json = plain(Encoding(tuple(kept)).to_dict())
    return content | {"width": len(columns), "positions": positions}


def encoding_from_dict(content: Json) -> Encoding:
    """Nameless columns stand for those that the rule does not read."""
    encoding = Encoding.from_dict({"columns": content["columns"]})
    if "width" not in content:
        return encoding
    places = range(range(WIDEST).index(content["width"]))
    known = dict(zip(map(places.index, content["positions"]), encoding.columns, strict=True))
    from_array = all(column.name == f"X{i + 1}" for i, column in known.items())
    name = "X{}" if from_array else "(unused {})"
    return Encoding(tuple(known.get(i) or Column(name.format(i + 1), "number") for i in places))


def _without_rare_levels(column: Column, asked: Collection[str | None]) -> Column:
    """A level that no split names acts as an unseen one does, so it need not be known.

    That is not so of a step on an ordered scale, or of a level such as NA, which would be missing.
    """
    needed = {*asked, *MISSING_MARKS, *column.missing_marks}
    hidden = set(column.rare) - needed if column.kind == "category" else set()
    if not hidden:
        return column
    # It comes first since, of two levels, only the second has an indicator.
    levels = (RARE, *(level for level in column.levels if level not in hidden))
    keys = set(map(column.key, hidden))
    labels = tuple(label for label in column.labels if column.key(label[1]) not in keys)
    bare = replace(column, levels=levels, labels=labels, rare=())

    def meanings(of: Column) -> dict[str, str]:
        spelt = {key: of.levels[position] for key, position in of.spellings.items()}
        return {key: level for key, level in spelt.items() if level in levels[1:]}

    # Only no and yes, or labels that are numbers, tell how the other levels are spelt.
    return bare if meanings(bare) == meanings(column) else column
