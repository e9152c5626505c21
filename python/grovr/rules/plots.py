"""A rule drawn as a tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from grovr.core.files import Json
from grovr.display.phrases import interval, known, percent
from grovr.display.plotting import GREY, INK, PALETTE, axes, label, tint
from grovr.rules.nodes import Leaf, Node, splits_of
from grovr.rules.rule import Rule
from grovr.rules.sentences import format_chance
from grovr.rules.wording import question_and_answers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAF_WIDTH, LINE_HEIGHT = 1.8, 0.16  # Inches, for 9-point text.


def tree_size(tree: Rule) -> tuple[float, float]:
    """The width and height, in inches, at which a tree's text has room."""
    asked = (question_and_answers(s, tree.encoding.features)[0] for s in splits_of(tree.root))
    level = 1.05 + LINE_HEIGHT * min(max(map(len, asked), default=0) // 24, 3)
    return max(LEAF_WIDTH * len(tree.ends), 4.3), 0.85 + 2 * _extra(tree) + level * tree.depth


def _terms(tree: Rule, leaf: Leaf) -> list[str]:
    """The lines under a leaf's action: its lottery and its turn."""
    lines = []
    if leaf.is_lottery:
        lines.append(f"{format_chance(leaf.chance)}, by lottery")
    elif leaf.chance == 0:
        lines.append("only if places are left")
    if leaf.chance < 1 and leaf.otherwise:
        lines.append(label(f"else {tree.actions[leaf.otherwise]}", 22, 1))
    if leaf.priority and sum(end.priority > 0 for end in tree.ends) > 1:
        lines.append(f"priority {leaf.priority}")
    return lines


def _extra(tree: Rule) -> float:
    """Half of the height that the fullest leaf's terms take."""
    return LINE_HEIGHT / 2 * max(len(_terms(tree, leaf)) for leaf in tree.ends)


def plot_tree(tree: Rule, ax: "Axes | None" = None, leaves: Sequence[Json] | None = None) -> "Axes":
    """The rule in original units. `leaves` adds each leaf's share and effect, where known."""
    width, height = tree_size(tree)
    ax = axes(ax, (width, height))
    ax.set_axis_off()
    count, features = len(tree.ends), tree.encoding.features
    size = 9 * min(1, max(ax.bbox.width / ax.figure.dpi / (LEAF_WIDTH * count), 0.4))
    positions = iter(range(count))

    def write(x: float, y: float, text: str, fill: Any = "white", edge: str = "none") -> None:
        box = {"boxstyle": f"round,pad={0.2 if edge == 'none' else 0.5}", "fc": fill, "ec": edge}
        ax.text(x, y, text, ha="center", va="center", size=size, color=INK, bbox=box)

    def place(node: Node, level: int) -> tuple[float, int]:
        if isinstance(node, Leaf):
            position = next(positions)
            lines = [label(tree.actions[node.action], 22, 2), *_terms(tree, node)]
            figures = {} if leaves is None else leaves[position]
            if known(figures.get("share")):
                lines.append(f"{percent(figures['share'])} of people")
            if (effect := figures.get("effect")) and known(effect["estimate"]):
                lines.append(f"net benefit {interval(effect)}".replace(" (", "\n("))
            colour = GREY if node.action == 0 else PALETTE[(node.action - 1) % (len(PALETTE) - 1)]
            fill = tint(colour, 0.08 + 0.17 * node.chance * (node.action > 0))
            write(position, tree.depth, "\n".join(lines), fill, colour)
            return position, tree.depth
        ends = [place(child, level + 1) for child in (node.left, node.right)]
        x, (name, *answers) = (ends[0][0] + ends[1][0]) / 2, question_and_answers(node, features)
        for (end, depth), answer in zip(ends, answers, strict=True):
            ax.plot([x, end, end], [level, level, depth], color=GREY, linewidth=1, zorder=1)
            write(end, level + 0.4 - 0.3 * _extra(tree), label(answer, 22))
        write(x, level, label(name, 22 if ends[1][0] - ends[0][0] > 1 else 18, 4), edge=INK)
        return x, level

    place(tree.root, 0)
    per_level = (height - 0.85 - _extra(tree)) / tree.depth if tree.depth else 1
    bottom = tree.depth + (0.45 + _extra(tree)) / per_level
    ax.set(xlim=(-0.5, count - 0.5), ylim=(bottom, -0.4 / per_level))
    return ax
