"""An audit's figures by group, drawn from its dict."""

from typing import TYPE_CHECKING

from grovr.core.checks import check_choice
from grovr.core.files import Json
from grovr.display.phrases import known
from grovr.display.plotting import as_percent, axes, draw_interval, label, label_rows, zero_line
from grovr.fairness.figures import SHARES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AXIS_LABELS = {
    "share_treated": "Share treated",
    "benefit": "Net benefit of treating all",
    "gain": "Gain over treating no one",
    "forgone": "Gain forgone",
    "gain_over_current": "Gain over current practice",
    "gap_rule": "Outcome gap from the reference group",
    "gap_change": "Change in the outcome gap",
}
MOST_DRAWN = 12


def group_rows(audit: Json, attribute: str | None = None) -> list[tuple[str, Json | None]]:
    """Each attribute's name, then its largest groups in their own order."""
    rows: list[tuple[str, Json | None]] = []
    for audited in audit["attributes"]:
        wanted = len(audited["columns"]) == 1 if attribute is None else audited["name"] == attribute
        if wanted and (groups := audited["groups"]):
            largest = sorted(groups, key=lambda group: -group["n"])[:MOST_DRAWN]
            some = f" (largest {MOST_DRAWN})" * (len(groups) > MOST_DRAWN)
            rows.append((audited["name"] + some, None))
            rows += [(group["group"], group) for group in groups if group in largest]
    return rows


def plot_groups(
    audit: Json,
    ax: "Axes | None" = None,
    *,
    figure: str = "share_treated",
    attribute: str | None = None,
) -> "Axes":
    """One figure for each group, with simultaneous intervals. Groups in doubt are hollow."""
    check_choice("figure", figure, list(AXIS_LABELS))
    rows = group_rows(audit, attribute)
    ax = axes(ax, (5.5, 1 + 0.3 * len(rows)))
    label_rows(ax, [label(name, 20, 2) for name, _ in rows])
    for row, ((_, group), tick) in enumerate(zip(rows, ax.get_yticklabels(), strict=False)):
        if group is None:
            tick.set_fontweight("bold")
        elif figure in group and known(group[figure]["estimate"]):
            draw_interval(ax, row, group[figure], mfc="white" if group["flags"] else None)
    if figure in SHARES:
        ax.set_xlim(-0.02, 1.02)
        as_percent(ax.xaxis)
    else:
        zero_line(ax)
    ax.set_xlabel(AXIS_LABELS[figure])
    return ax
