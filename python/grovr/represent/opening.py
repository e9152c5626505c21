"""Opening a study or a rule, with what a chain's needs to score raw observations."""

import os
from pathlib import Path

from grovr.core.files import PathLike
from grovr.represent.scoring import (
    DERIVED,
    DICTIONARY_FILE,
    EMBEDDER_FILE,
    READING_FILE,
    ChainRule,
    ChainStudy,
    Reader,
)
from grovr.rules import tree
from grovr.study import study
from grovr.study.folder import PRIVATE, RESULTS, STUDY
from grovr.study.results import ruled


def load_study(folder: PathLike) -> study.Study:
    """Open a saved study. Nothing in the folder is run, and R is not needed."""
    saved = study.load_study(folder)
    if saved.results.get("representation"):
        return ChainStudy(saved.results, saved.private_files)
    return saved


def load_rule(path: PathLike, *, unrecommended: bool = False) -> tree.PolicyTree:
    """Open a saved rule. Nothing in the file is run.

    A study's file gives the rule that the study recommends, and is refused if there is none.
    With `unrecommended` it gives the best tree that the study found, whatever its verdict.
    A chain's rule, while it lies in its study's folder, scores raw texts or images.
    """
    rule, folder = (
        tree.load_rule(path, unrecommended=unrecommended),
        Path(path).resolve().parent.parent,
    )
    private = folder / PRIVATE
    chained = any(map(DERIVED.fullmatch, rule.variables)) or os.path.exists(private / READING_FILE)
    if not chained or not (folder / RESULTS).is_file():
        return rule
    results = STUDY.read(folder / RESULTS)
    policies = [figures["policy"] or {} for _, figures in ruled(results).values()]
    saved = (policy.get(part) for policy in policies for part in ("tree", "recommended"))
    # Another study's atoms have the same names, and mean something else.
    roots = [tree.PolicyTree.from_dict(own).to_dict()["root"] for own in saved if own]
    if not results.get("representation") or rule.to_dict()["root"] not in roots:
        return rule
    names = (DICTIONARY_FILE, EMBEDDER_FILE, READING_FILE)
    files = {
        name: (private / name).read_bytes() for name in names if os.access(private / name, os.R_OK)
    }
    return ChainRule.of(rule, Reader.of(results, files))
