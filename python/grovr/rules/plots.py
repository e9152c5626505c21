"""A rule drawn as a tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from grovr.core.files import Json
from grovr.display.phrases import interval, percent
from grovr.display.plotting import GREY, INK, PALETTE, axes, label, tint
from grovr.rules.nodes import Leaf, Node, leaves_of
from grovr.rules.rule import Rule
from grovr.rules.wording import describe_branch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

LEAF_WIDTH, LINE_HEIGHT = 1.8, 0.16  # Inches, for 9-point text.


def tree_size(tree: Rule) -> tuple[float, float]:
    """The width and height, in inches, at which a tree's text has room."""
    count = len(list(leaves_of(tree.root)))
    longest = max((len(name) for name in tree.variables), default=0)
    level = 1.05 + LINE_HEIGHT * min(longest // 24, 3)
    return max(LEAF_WIDTH * count, 4.3), 0.85 + level * tree.depth


def plot_tree(tree: Rule, ax: "Axes | None" = None, leaves: Sequence[Json] | None = None) -> "Axes":
    """The rule in original units. `leaves` adds each leaf's held-out share and effect."""
    width, height = tree_size(tree)
    ax = axes(ax, (width, height))
    ax.set_axis_off()
    count, features = len(list(leaves_of(tree.root))), tree.encoding.features
    size = 9 * min(1, max(ax.bbox.width / ax.figure.dpi / (LEAF_WIDTH * count), 0.4))
    positions = iter(range(count))

    def write(x: float, y: float, text: str, fill: Any = "white", edge: str = "none") -> None:
        box = {"boxstyle": f"round,pad={0.2 if edge == 'none' else 0.5}", "fc": fill, "ec": edge}
        ax.text(x, y, text, ha="center", va="center", size=size, color=INK, bbox=box)

    def place(node: Node, level: int) -> tuple[float, int]:
        if isinstance(node, Leaf):
            position = next(positions)
            lines = [label(tree.actions[node.action], 22, 2)]
            if leaves is not None:
                leaf = leaves[position]
                effect = interval(leaf["effect"]).replace(" (", "\n(")
                lines += [f"{percent(leaf['share'])} of rows", f"net benefit {effect}"]
            colour = GREY if node.action == 0 else PALETTE[(node.action - 1) % (len(PALETTE) - 1)]
            fill = tint(colour, 0.25 if node.action else 0.08)
            write(position, tree.depth, "\n".join(lines), fill, colour)
            return position, tree.depth
        ends = [place(child, level + 1) for child in (node.left, node.right)]
        x, name = (ends[0][0] + ends[1][0]) / 2, features[node.feature].column.name
        for (end, depth), left in zip(ends, (True, False), strict=True):
            ax.plot([x, end, end], [level, level, depth], color=GREY, linewidth=1, zorder=1)
            answer = describe_branch(node, left, features).removeprefix(f"{name} is ")
            write(end, level + 0.4, label(answer, 22))
        write(x, level, label(name, 22 if ends[1][0] - ends[0][0] > 1 else 18, 4), edge=INK)
        return x, level

    place(tree.root, 0)
    per_level = (height - 0.85) / tree.depth if tree.depth else 1
    ax.set(xlim=(-0.5, count - 0.5), ylim=(tree.depth + 0.45 / per_level, -0.4 / per_level))
    return ax
