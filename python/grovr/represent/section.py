"""The representation's part of a study's results, with and without what is about single rows."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.represent.candidates import Represented
from grovr.represent.exhibits import Exhibit, data_uri, exhibit
from grovr.represent.labels import Label, LabelError, Labeller
from grovr.represent.sites import Sites, site_map
from grovr.study.study import Study

PUBLISHABLE = ("examples", "sites")
MOST_MAPS = 6


@dataclass(frozen=True)
class Atom:
    """An atom that NEXIS selected. `selections` says for which outcomes, and on which rows."""

    name: str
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
            "active": int(self.active.sum()),
            "selections": self.selections,
            "label": label,
            "texts": texts,
            "sheet": data_uri(shown.sheet()) if shown and not shown.is_text else None,
        }


def selected_atoms(
    study: Study, discovery: Json, represented: Represented, labeller: Labeller | None, seed: int
) -> list[Atom]:
    """Those of the training rows first, since rules split on them."""
    searches = {
        "training": {name: found["modifiers"] for name, found in study.results["outcomes"].items()},
        "all": discovery,
    }
    selections: dict[str, list[Json]] = {}
    for rows, by_outcome in searches.items():
        for outcome, found in by_outcome.items():
            for modifier in found["modifiers"] if found else ():
                if modifier["source"] in represented.atoms:
                    entry = {"outcome": outcome, "rows": rows, "status": modifier["status"]}
                    selections.setdefault(modifier["source"], []).append(entry)
    atoms = []
    for name, entries in selections.items():
        values, shown, label = represented.atoms[name].to_numpy(), None, None
        try:
            if represented.observations is not None:
                shown = exhibit(represented.observations, values, name=name, seed=seed)
            if labeller and shown:
                label = labeller.label(shown)
        except (LabelError, InputError) as error:  # The study itself is sound, so it is kept.
            warnings.warn(f"{name} is left unlabelled. {error}", GrovrWarning, stacklevel=3)
        atoms.append(Atom(name, (values > 0).astype(np.float64), entries, shown, label))
    return atoms


def map_layers(study: Study, atoms: list[Atom], sites: Sites) -> dict[str, Floats]:
    """For each site, whether an atom is active there and the share that a rule treats."""
    layers = {f"{atom.name} is active": atom.active for atom in atoms[:MOST_MAPS]}
    ruled = [
        (n, rows) for n, rows in study.rows.items() if "action" in rows and rows["action"].std()
    ]
    for name, rows in ruled[:MOST_MAPS]:
        actions = np.full(len(sites.of_row), np.nan)
        actions[rows["position"]] = rows["action"]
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
