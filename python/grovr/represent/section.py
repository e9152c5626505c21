"""The representation's part of a study's results, with and without what is about single rows."""

import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.represent.candidates import Represented, atom_title
from grovr.represent.exhibits import Exhibit, data_uri, exhibit
from grovr.represent.labels import Label, LabelError, Namer, label_with
from grovr.represent.sites import Sites, site_map
from grovr.study.modifiers import searches_of
from grovr.study.results import ruled
from grovr.study.study import Study

PUBLISHABLE = ("examples", "sites")
MOST_MAPS = 6


@dataclass(frozen=True)
class Atom:
    """An atom that NEXIS selected. `selections` says for which outcomes, and on which rows."""

    name: str
    words: list[str]
    active: Floats
    selections: list[Json]
    exhibit: Exhibit | None
    label: Label | None

    def to_dict(self, *, examples: bool) -> Json:
        shown, label = self.exhibit if examples else None, self.label and self.label.to_dict()
        if label and not examples:
            label["description"] = None  # It may retell a record.
        texts = None
        if shown and shown.is_text:
            texts = {side: [e.content for e in group] for side, group in shown.sides.items()}
        return {
            "name": self.name,
            "words": self.words,
            "active": int(self.active.sum()),
            "selections": self.selections,
            "label": label,
            "texts": texts,
            "sheet": data_uri(shown.sheet()) if shown and not shown.is_text else None,
        }


def outcomes_of(results: Json) -> dict[str, Json]:
    return {name: figures for name, (_, figures) in ruled(results).items()}


def selected_atoms(
    results: Json, represented: Represented, labeller: Namer | None, **drawing: Any
) -> list[Atom]:
    """Those that rules may split on come first."""
    selections: dict[str, list[Json]] = {}
    searches = sorted(searches_of(outcomes_of(results)), key=lambda search: search[2] == "all")
    for outcome, arm, rows, search in searches:
        for modifier in search["modifiers"]:
            if modifier["source"] in represented.words:
                entry = {"outcome": outcome, "arm": arm, "rows": rows, "status": modifier["status"]}
                selections.setdefault(modifier["source"], []).append(entry)
    atoms: list[Atom] = []
    offered = represented.offered
    for name, entries in selections.items():
        values, shown, label = offered.values[:, [offered.names.index(name)]], None, None
        try:
            if represented.observations is not None:
                shown = exhibit(represented.observations, values, name=name, **drawing)
            if labeller and shown:
                label = label_with(labeller, shown, [a.label.label for a in atoms if a.label])
        except (LabelError, InputError) as error:  # The study itself is sound, so it is kept.
            warnings.warn(f"{name} is left unlabelled. {error}", GrovrWarning, stacklevel=3)
        active = (values.toarray()[:, 0] > 0).astype(np.float64)
        atoms.append(Atom(name, represented.words[name], active, entries, shown, label))
    return atoms


def relabelled(results: Json, atoms: list[Atom], titles: Mapping[str, str]) -> Json:
    """The results with each atom's label in its title, in every rule and sentence."""
    new = {
        titles[atom.name][1:]: atom_title(atom.name, f'{label.source} "{label.label}"')[1:]
        for atom in atoms
        if (label := atom.label)
    }
    # The first letter is left out, since it may open a sentence.
    old = re.compile(f"({'|'.join(map(re.escape, new))})(?!\\d)")

    def renamed(part: Any) -> Any:
        if isinstance(part, dict):
            return {renamed(key): renamed(value) for key, value in part.items()}
        if isinstance(part, list):
            return list(map(renamed, part))
        return old.sub(lambda found: new[found[0]], part) if isinstance(part, str) else part

    return renamed(results) if new else results


def map_layers(study: Study, atoms: list[Atom], sites: Sites) -> dict[str, Floats]:
    """For each site, whether an atom is active there and the share that a rule treats."""
    layers = {f"{atom.name} is active": atom.active for atom in atoms[:MOST_MAPS]}
    for name, rows in study.rows.items():
        treats = rows.filter(regex="^action").sum(axis=1)
        if treats.std() and len(layers) < 2 * MOST_MAPS:
            actions = np.full(len(sites.of_row), np.nan)
            actions[rows["position"]] = treats
            layers[f"The rule for {name} treats"] = sites.mean(actions)
    return layers


@dataclass(frozen=True)
class Section:
    common: Json
    atoms: list[Atom]
    places: Floats | None
    layers: dict[str, Floats]

    def to_dict(self, publish: Collection[str]) -> Json:
        """Ids never appear. Observations and exact places do only when named in `publish`."""
        examples = "examples" in publish and any(atom.exhibit for atom in self.atoms)
        exact = "sites" in publish and self.places is not None
        return self.common | {
            "published": ["examples"] * examples + ["sites"] * exact,
            "atoms": [atom.to_dict(examples=examples) for atom in self.atoms],
            "map": None if self.places is None else site_map(self.places, self.layers, exact=exact),
        }


def findings(results: Json) -> list[Json]:
    """All that the searches on all rows selected."""
    return [
        {"outcome": outcome, "arm": arm, "comes_back": None} | modifier
        for outcome, arm, rows, search in searches_of(outcomes_of(results))
        for modifier in search["modifiers"]
        if rows == "all"
    ]


def discoveries(results: Json) -> Json:
    """Each outcome's search on all rows, where it has just one."""
    found: Json = dict.fromkeys(results["outcomes"])
    if len(results["data"]["arms"]) == 2:
        searches = searches_of(results["outcomes"])
        found |= {outcome: search for outcome, _, rows, search in searches if rows == "all"}
    return found
