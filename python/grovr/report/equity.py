"""What a rule's audit found that a reader must not miss."""

from grovr.core.files import Json
from grovr.data.groups import MISSING
from grovr.display.phrases import direction, known, listing, percent
from grovr.report.view import OutcomeView


def _signs(attribute: Json) -> set[str]:
    groups = attribute["groups"]
    found = {
        "gap": any(direction(group.get("share_gap")) for group in groups),
        "loss": any(direction(group["gain"]) < 0 for group in groups),
    }
    return {name for name, holds in found.items() if holds}


def telling(audit: Json) -> list[Json]:
    """Each single attribute, and any intersection with a gap or a loss that its parts hide."""
    alone = {a["name"]: _signs(a) for a in audit["attributes"] if len(a["columns"]) == 1}
    return [
        a
        for a in audit["attributes"]
        if a["name"] in alone or _signs(a).difference(*(alone.get(c, ()) for c in a["columns"]))
    ]


def concerns(outcome: OutcomeView) -> list[str]:
    """A recommended rule's clear gaps, proxies and losers."""
    if outcome.verdict != "target" or not outcome["fairness"]:
        return []
    said = []
    for attribute in telling(outcome["fairness"]):
        name, groups = attribute["name"], attribute["groups"]
        if "gap" in _signs(attribute):
            shares = {g["group"]: g["share_treated"]["estimate"] for g in groups}
            ordered = sorted((share, group) for group, share in shares.items() if known(share))
            # Those whose attribute is missing do not take the place of a known group.
            named = [pair for pair in ordered if MISSING not in pair[1]] or ordered
            shown = sorted({ordered[0], named[0], named[-1], ordered[-1]}, reverse=True)
            ends = (f"{percent(share)} of '{group}'" for share, group in shown)
            said.append(f"By {name}, it treats {listing(ends)}.")
        proxies = dict.fromkeys(s["variable"] for s in attribute["splits"] if s["proxy"])
        said += [f"Its split on {variable} is a proxy for {name}." for variable in proxies]
        if any(split["direct"] for split in attribute["splits"]) and len(attribute["columns"]) == 1:
            said.append(f"It splits on {name} itself.")
        if losers := [f"'{g['group']}'" for g in groups if direction(g["gain"]) < 0]:
            said.append(f"By {name}, it leaves {listing(losers, 3)} worse off.")
    return said
