"""What one outcome's analysis found for single rows. All of it stays private."""

import io
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.estimate import Estimate, Sample
from grovr.core.scores import Assignment, Scores
from grovr.data.encoding import Encoding
from grovr.effects.fit import Fit
from grovr.forests.compact import CompactForest
from grovr.policy import Judged, Policy
from grovr.rules.nodes import chances
from grovr.study.design import Design


@dataclass(frozen=True)
class RowData:
    """Named arrays over everyone enrolled."""

    arrays: dict[str, Any]

    @classmethod
    def of(cls, fit: Fit) -> "RowData":
        scores = fit.scores
        arrays: dict[str, Any] = {
            **fit.nuisances,
            "scores": scores.values,
            "weights": scores.sample.weights,
        }
        arrays |= {"values": fit.values, "predicted": fit.predicted, "costs": scores.costs}
        arrays |= {"propensities": fit.propensities, "levels": np.array(scores.levels)}
        if scores.assignment is not None:
            arrays |= {f"assignment_{name}": part for name, part in vars(scores.assignment).items()}
        if fit.received is not None:
            arrays |= {
                "received": fit.received.scores.values,
                "received_covered": fit.received.covered,
            }
        return cls({name: values for name, values in arrays.items() if values is not None})

    def add_policy(self, policy: Policy) -> None:
        problem, judged = policy.problem, policy.judged
        self.arrays.update(steps=judged.steps.astype(np.uint8), judged=judged.by_order)
        seen = policy.smoothed()
        smoothed = np.zeros((len(problem.scores), 1 + problem.arms + seen.matrix.shape[1]))
        smoothed[seen.rows] = np.column_stack([seen.weights, seen.rewards, seen.matrix])
        self.arrays["smoothed"] = smoothed
        if problem.budget is not None:
            self.arrays["lottery"], offsets, _ = policy.contrast("lottery")
            self.arrays["lottery_offsets"] = 0 * policy.chances if offsets is None else offsets
        if policy.recommended is not None:
            self.arrays["recommended"] = chances(
                policy.recommended.root, problem.matrix, problem.arms
            )

    def add_forests(self, fit: Fit, encoding: Encoding) -> None:
        for arm, trees in enumerate(fit.forests, 1):
            saved = CompactForest(fit.method, trees, encoding).to_bytes()
            self.arrays[f"forest-{arm}"] = np.frombuffer(saved, np.uint8)

    @property
    def forests(self) -> dict[int, bytes]:
        """The saved forest of each arm, if they were kept."""
        kept = {name: x for name, x in self.arrays.items() if name.startswith("forest-")}
        return {int(name.removeprefix("forest-")): x.tobytes() for name, x in kept.items()}

    def add_subgroups(self, groups: pd.DataFrame) -> None:
        """Each row's group in each column, counted from 1, or NaN if it is in none."""
        codes = np.array([column.cat.codes for _, column in groups.items()]).T
        self.arrays["groups"] = np.where(codes < 0, np.nan, codes + 1.0)

    def pack(self) -> bytes:
        packed = io.BytesIO()
        np.savez_compressed(packed, allow_pickle=False, **self.arrays)
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> "RowData":
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            return cls(dict(arrays))

    def scores(self, design: Design) -> Scores:
        """In the outcome's own units and sign, before any cost."""
        found, assignment = self.arrays, None
        if "assignment_arm" in found:
            assignment = Assignment(*(found[f"assignment_{f.name}"] for f in fields(Assignment)))
        sample = Sample(found["weights"], design.cohort.sample.clusters)
        levels = bool(found["levels"])
        return Scores(
            found["scores"], design.arms.names, sample, levels=levels, assignment=assignment
        )

    def effect_on(self, scores: Scores, *, targeted: bool) -> Estimate:
        """What the rule does to other scores. One that targets is valued by the judged actions."""
        if targeted:
            judged = self.arrays["steps"], self.arrays["judged"]
            return Judged(scores, scores.sample.weights, *judged).gain()
        return scores.value(self.arrays["recommended"] - scores.chances(0))

    def table(self, arms: tuple[str, ...]) -> pd.DataFrame:
        """The rows that the effect covers, as `Study.rows` gives them."""
        found, two = self.arrays, len(arms) == 2

        def by_arm(name: str, values: Any) -> dict[str, Any]:
            each = zip(arms[::-1], values.T[::-1], strict=False)
            return (
                {name: values[:, -1]} if two else dict([(f"{name}:{a}", v) for a, v in each][::-1])
            )

        everyone = len(found["weights"])
        columns = {"position": np.arange(everyone), "known": ~np.isnan(found["values"])}
        columns["test"] = (
            found["steps"].any(axis=0) if "steps" in found else np.full(everyone, False)
        )
        columns |= by_arm("propensity", found["propensities"])
        scores = found["scores"]
        columns |= dict(zip(arms, scores.T, strict=True)) if two else by_arm("score", scores)
        columns |= by_arm("effect", found["predicted"])
        if "recommended" in found:
            columns |= by_arm("action", found["recommended"])
        if "priority" in found:
            columns["priority"] = found["priority"]
        return pd.DataFrame(
            {name: values[found["weights"] > 0] for name, values in columns.items()}
        )
