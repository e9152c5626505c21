"""A study's reported figures, against those that its script recomputes in plain R."""

import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import grovr_bridge
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike
from grovr.display.progress import progress
from grovr.parity.result import Check, Parity
from grovr.policy.fit import policy_tree
from grovr.study.folder import PRIVATE, RESULTS, STUDY
from grovr.study.reproduce import reported, script
from grovr.study.results import ruled

# Relative to the size of the figures. All but grf's own are summed in another order in R.
SAME_CODE, SAME_FORMULA = 1e-12, 1e-10
OTHER_SCRIPT = (
    "The folder's reproduce.R is missing, edited or from another release of grovr. It was not run "
    "or checked, so read it before you run it; the figures above come from grovr's own script. "
    "grovr.load_study(DIR).save(DIR) writes that one."
)


def check_study(folder: PathLike) -> Parity:
    """Recompute a study's effects, E-values, rules and held-out values in plain R, and compare.

    No code from the folder is run: grovr writes the script afresh from results.json. A note
    says when the folder's reproduce.R is another, as after an edit or a new release.
    """
    path = Path(folder).absolute()
    results = STUDY.read(path / RESULTS)
    try:
        source = script(results)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"'{path / RESULTS}' does not hold a whole study: {error!r}.") from None
    if not os.access(path / PRIVATE / "r" / "treatment.f64", os.R_OK):
        raise InputError(
            f"'{folder}' has no readable {PRIVATE}/r, which holds the study's rows. Only someone "
            "who has them can recompute it."
        )
    grovr_bridge.require("grf")
    versions = grovr_bridge.versions("grf", "policytree", "EValue")
    notes = [
        f"The study ran with {name} {then}, and this is {now}: figures may differ."
        for name, now in versions.items()
        if now and (then := results["versions"].get(name)) not in (None, now)
    ]
    checks: list[Check] = []
    with tempfile.TemporaryDirectory() as temporary, progress("Recomputing the study in R"):
        output = Path(temporary)
        (output / "reproduce.R").write_text(source, encoding="utf-8")
        grovr_bridge.run_rscript(output / "reproduce.R", path, output)
        for name, (number, figures) in ruled(results).items():
            checks += _compare(
                name, figures["sd"], reported(results, name), output / f"figures-{number}"
            )
            if (subsample := output / f"subsample-{number}.f64").exists():
                checks.append(_search_again(name, figures, subsample))
            if (told := output / f"notes-{number}").exists():
                notes += [f"{name}: {line}" for line in told.read_text().splitlines()]
    notes += [
        f"{name}: it failed in the study, and has no figures." for name in results["failures"]
    ]
    if not (kept := path / "reproduce.R").is_file() or kept.read_text("utf-8", "replace") != source:
        notes.append(OTHER_SCRIPT)
    return Parity(tuple(checks), versions, tuple(notes))


def _group(figure: str) -> tuple[str, float, bool]:
    """A figure's check, its tolerance, and whether it is in the outcome's units."""
    if figure.startswith(("ATE", "SD")):  # The SD sets the tolerances, so it is checked too.
        return "ATE", SAME_CODE, True
    for name in ("mean of", "effect on compliers", "subgroup", "balance"):
        if figure.startswith(name):
            return {"mean of": "arm means"}.get(name, name), SAME_FORMULA, name != "balance"
    if figure.startswith("E-value"):
        return "E-values", SAME_FORMULA, False
    if figure.endswith("share treated"):
        return "shares treated", SAME_FORMULA, False
    if figure.startswith("policytree"):
        return "rule against policytree's best", SAME_FORMULA, True
    return "values of the rule", SAME_FORMULA, True


def _compare(outcome: str, sd: float, ours: Json, recomputed: Path) -> Iterator[Check]:
    groups: dict[tuple[str, float, bool], list[tuple[float, float]]] = {}
    for line in recomputed.read_text().splitlines():
        value, _, figure = line.partition(" ")
        if figure in ours:  # A figure that the study could not compute is null.
            theirs = math.nan if value == "NA" else float(value)
            groups.setdefault(_group(figure), []).append((ours[figure], theirs))
    for (name, tolerance, has_units), pairs in groups.items():
        here, there = np.transpose(pairs)
        size = max(np.abs(here).max(), sd if has_units else 1)
        yield Check.of(f"{outcome}: {name}", here, there, tolerance * size)


def _search_again(outcome: str, figures: Json, subsample: Path) -> Check:
    """The native search on the very rows and rewards that policytree searched."""
    values = np.fromfile(subsample, "<f8")
    best, size, rows = values[:3]
    weights, rewards, matrix = np.split(
        values[3:].reshape(int(rows), -1, order="F"), [1, 1 + len(figures["arms"])], 1
    )
    tree = policy_tree(
        matrix,
        rewards,
        depth=figures["policy"]["depth"],
        min_node_size=int(size),
        sample_weights=weights,
        engine="native",
    )
    name = f"{outcome}: native search against policytree on {rows:,.0f} rows"
    return Check.of(name, [tree.reward], [best], SAME_FORMULA * max(abs(best), figures["sd"]))
