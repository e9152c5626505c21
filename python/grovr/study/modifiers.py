"""NEXIS among the columns that a study's rules may split on."""

import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.data.notes import with_notes
from grovr.policy.judging.folds import training_sets
from grovr.study.design import Design
from grovr.study.disclosure import with_rounded_sides
from grovr.study.offered import Offered

if TYPE_CHECKING:
    from grovr.modifiers.results import NexisResult


@dataclass
class Selector:
    """Limits each learner to what NEXIS certifies on that learner's own training rows."""

    design: Design
    scores: Scores
    _certified: dict[bytes, set[str]] = field(default_factory=dict)
    _latest: list["NexisResult | None"] = field(default_factory=list)

    @property
    def _trains(self) -> list[Ints]:
        """Each learner's rows. The last are the printed rule's."""
        sample = self.scores.sample
        sets = training_sets(sample, self.design.spec)
        return [np.flatnonzero(train & (sample.weights > 0)) for train in sets]

    def widened(self) -> Design:
        """The design with the offered columns that any learner may use."""
        if self.design.offered is None:
            return self.design
        return self.design.with_offered({n for t in self._trains for n in self._sources(t)})

    def allowed(self, design: Design, train: Ints) -> Ints:
        certified = self._sources(train)
        return np.flatnonzero([f.column.name in certified for f in design.policy_encoding.features])

    def unleaked(self, design: Design, train: Ints) -> Ints:
        """The columns that were not chosen with the help of other rows' outcomes."""
        known = {*self.design.spec.policy_covariates, *self._sources(train)}
        return np.flatnonzero([f.column.name in known for f in design.policy_encoding.features])

    def _sources(self, train: Ints) -> set[str]:
        if (key := train.tobytes()) not in self._certified:
            final = self.design.training & (self.scores.sample.weights > 0)
            with warnings.catch_warnings():
                if len(train) < np.count_nonzero(final):
                    warnings.simplefilter("ignore", GrovrWarning)  # Of one fold among forty.
                self._latest = self._search(train, self.design.offered)
            found = filter(None, self._latest)
            self._certified[key] = {str(name) for search in found for name in search.sources}
        return self._certified[key]

    def found(self) -> list[Json | None]:
        """Each arm's search for the printed rule."""
        return self._figures(self._latest, self._trains[-1]) if self._latest else []

    def on_all_rows(self) -> list[Json | None]:
        rows = np.flatnonzero(self.scores.sample.weights > 0)
        return self._figures(self._search(rows, self.design.offered), rows)

    def _figures(self, searches: list["NexisResult | None"], rows: Ints) -> list[Json | None]:
        figures = [with_rounded_sides(search.to_dict()) if search else None for search in searches]
        if self.design.offered is None or not any(s and s.modifiers for s in searches):
            return figures
        with warnings.catch_warnings(action="ignore", category=GrovrWarning):
            rivals = [self._search(rows, rival) for rival in self.design.offered.rivals]
        for search, own, *others in zip(searches, figures, *rivals, strict=True):
            if search and own and others:
                again = [search.recurs_in(other) for other in others if other]
                for modifier, entry in zip(search.modifiers, own["modifiers"], strict=True):
                    entry["comes_back"] = sum(modifier.label in labels for labels in again)
        return figures

    def _search(self, rows: Ints, offered: Offered | None) -> list["NexisResult | None"]:
        from grovr.modifiers import Candidates, nexis

        design, scores = self.design, self.scores.take(rows)
        survey = design.inputs[list(design.spec.policy_covariates)].iloc[rows]
        # Their codes were judged on all rows, and a fold could look otherwise.
        candidates: list[Any] = [with_notes(survey.dropna(axis=1, how="all"), numeric=list(survey))]
        options: Json = {"alpha": design.spec.alpha / (len(scores.arms) - 1)}
        if offered is not None:
            sites, options = offered.of_row[rows], options | offered.search
            shared = offered.values.shape[0] < len(design)
            values = offered.values if shared else offered.values[sites]
            candidates.append(
                Candidates(values, names=offered.names, key=sites if shared else None)
            )
        if design.cohort.units is not None:
            options["clusters"] = scores.sample.clusters
        if np.ptp(scores.sample.weights):
            options["sample_weights"] = scores.sample.weights
        try:
            return [nexis(candidates, scores=arm, **options) for arm in scores.benefits.T[1:]]
        except InputError as error:
            warnings.warn(f"NEXIS could not be computed. {error}", GrovrWarning, stacklevel=3)
            return [None] * (len(scores.arms) - 1)


def searches_of(outcomes: Mapping[str, Json]) -> Iterator[tuple[str, str, str, Json]]:
    """Each search's outcome, arm, rows ("training" for the rule's, or "all") and figures."""
    for name, figures in outcomes.items():
        arms = figures["by_arm"]
        own = [arm.get("modifiers") for arm in arms.values()]
        for rows, searches in {"training": own, "all": figures.get("discovery", own)}.items():
            for arm, search in zip(arms, searches, strict=True):
                if search:
                    yield name, arm, rows, search
