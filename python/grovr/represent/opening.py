"""Opening a study or a rule. Only a chain's loads what it takes to score raw observations."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from grovr.core.files import PathLike
from grovr.represent.names import DERIVED, READING_FILE
from grovr.rules import tree
from grovr.study.folder import PRIVATE, RESULTS

if TYPE_CHECKING:
    from grovr.study.study import Study


def load_study(folder: PathLike) -> "Study":
    """Open a saved study. Nothing in the folder is run, and R is not needed."""
    from grovr.study import study

    if not (saved := study.load_study(folder)).results.get("representation"):
        return saved
    from grovr.represent.scoring import ChainStudy

    return ChainStudy(saved.results, saved.private_files)


def load_rule(path: PathLike, *, unrecommended: bool = False) -> tree.PolicyTree:
    """Open a saved rule. Nothing in the file is run.

    A study's file gives the rule that the study recommends, and is refused if there is none.
    With `unrecommended` it gives the best tree that the study found, whatever its verdict.
    A chain's rule, while it lies in its study's folder, scores raw texts or images.
    """
    rule = tree.load_rule(path, unrecommended=unrecommended)
    folder, derived = Path(path).resolve().parent.parent, map(DERIVED.fullmatch, rule.variables)
    chained = any(derived) or os.path.exists(folder / PRIVATE / READING_FILE)
    if not chained or not (folder / RESULTS).is_file():
        return rule
    from grovr.represent.scoring import rule_in

    return rule_in(folder, rule)
