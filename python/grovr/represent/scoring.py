"""A chain's study and rules, which work out their own atoms and words from raw observations."""

import json
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.columns import find, listing, matches
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, PathLike
from grovr.core.formats import Format
from grovr.data.inputs import as_frame
from grovr.represent.codes import codes_frame
from grovr.represent.embedding import Model, embed
from grovr.represent.ladder import dictionary_from
from grovr.represent.names import (
    DERIVED,
    DICTIONARY_FILE,
    EMBEDDER_FILE,
    LENGTH,
    READING_FILE,
    WORD,
)
from grovr.represent.observations import Images, Observations, Texts
from grovr.represent.sites import Sites
from grovr.represent.spectral import spectral_indices
from grovr.represent.terms import count_terms, term_of, terms_of, words_of
from grovr.represent.tiles import Tiles
from grovr.represent.vectors import read_embeddings
from grovr.represent.words import TextEmbedder
from grovr.rules.tree import PolicyTree
from grovr.study.folder import PRIVATE, RESULTS, STUDY
from grovr.study.results import ruled
from grovr.study.study import Study

READING = Format("way of reading observations", 1)
FEWEST_COMPARED = 30


def texts_in(table: pd.DataFrame, column: str, key: str | None = None) -> Texts:
    """A blank answer is a text with no words."""
    texts = table[find(table, column)].astype(object).fillna("")
    return Texts(texts) if key is None else Texts.from_columns(texts, table[key])


def text_lengths(texts: Texts) -> list[int]:
    return [len(list(words_of(text))) for text in texts.read()]


@dataclass(frozen=True)
class Reader:
    """The study's `section` of results and its private `files`, and the new rows' observations.

    `own` are the study's ordinary columns, which are never worked out, whatever their names.
    """

    section: Json
    own: Sequence[str]
    files: Mapping[str, bytes]
    model: Model | None = None
    observations: Observations | PathLike | None = None
    embeddings: Any = None
    key: str | None = None

    @classmethod
    def of(cls, results: Json, files: Mapping[str, bytes], model: Model | None = None) -> "Reader":
        section, spec = results["representation"], results["spec"]
        # A study in format 1 listed its atoms among these.
        own = spec["policy_covariates"] if "columns" in section else spec["covariates"]
        return cls(section, [n for n in own if n not in section.get("columns", ())], files, model)

    def lacking(self, variables: Sequence[str], given: Any) -> list[str]:
        derived = (name for name in variables if DERIVED.fullmatch(name) and name not in self.own)
        return [name for name in derived if not matches(given, name)]

    @property
    def raw_columns(self) -> list[str]:
        """Those of a new table that hold its texts, or its observations' ids."""
        if self.observations is None and self.embeddings is None:
            return list(filter(None, [self.section.get("text")]))
        return list(filter(None, [self.key or self.section["key"]]))

    def complete(self, table: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
        """The table with those of these columns that it lacks and the chain can work out."""
        if not (wanted := self.lacking(variables, table)):
            return table
        rows, reader = table, self
        if self.observations is None and self.embeddings is None:
            if not (text := self.section.get("text")) or not matches(table, text):
                way = f"the column {text!r}" if text else "observations= or embeddings="
                raise InputError(f"The rule reads {listing(wanted)}. To work that out, give {way}.")
            rows = table.reset_index(drop=True)
            reader = replace(self, observations=texts_in(rows, text))
        keys = [find(table, name) for name in self.raw_columns] if reader is self else []
        sites = Sites.of(rows, np.arange(len(rows)), next(iter(keys), None))
        found = reader.columns(sites, wanted)
        return table.assign(**{name: np.asarray(found[name])[sites.of_row] for name in wanted})

    def columns(self, sites: Sites, names: Sequence[str]) -> dict[str, Any]:
        given, found = self._opened(), dict[str, Any]()
        if given is not None:
            ids = given.ids if given.has_ids else None
            given = given.select(sites.keys_into(ids, len(given), f"{given.kind}s"))
        if atoms := [name for name in names if name.startswith("atom_")]:
            found |= self._atoms(sites, given, atoms)
        if isinstance(given, Texts):
            terms = [name for name in names if name.startswith(WORD)]
            present = count_terms(map(terms_of, given.read()), list(map(term_of, terms)))
            found |= zip(terms, present.toarray().T, strict=True)
            found |= {LENGTH: text_lengths(given)} if LENGTH in names else {}
        elif isinstance(given, Tiles) and len(found) < len(names):
            found |= {str(name): values for name, values in spectral_indices(given).items()}
        if absent := [name for name in names if name not in found]:
            raise InputError(f"{listing(absent)} cannot come from embeddings. Give observations=.")
        return found

    @property
    def _reading(self) -> Json:
        content: Json = json.loads(self.files.get(READING_FILE, b"{}"))
        READING.check(content.get("format", 1), READING_FILE)
        return content

    def _opened(self) -> Observations | None:
        given, kind = self.observations, self.section["kind"]
        if not isinstance(given, Observations | None):
            given = (Tiles if kind == "tile" else Images)(given, **self._reading.get("options", {}))
        if given is not None and given.kind != (kind or given.kind):
            raise InputError(f"The rule was learnt from {kind}s, and these are {given.kind}s.")
        return given

    def _atoms(self, sites: Sites, given: Observations | None, names: list[str]) -> dict[str, Any]:
        if DICTIONARY_FILE not in self.files:
            raise InputError(
                f"The rule reads {listing(names)}, and needs the study's private/{DICTIONARY_FILE}."
            )
        dictionary = dictionary_from(self.files[DICTIONARY_FILE], DICTIONARY_FILE)
        if self.embeddings is not None:
            every = read_embeddings(self.embeddings)
            vectors = every.select(sites.keys_into(every.ids, len(every), "embeddings"))
        else:
            assert given is not None
            options: Json = {name: self._reading.get(name) for name in ("pooling", "layer")}
            vectors = read_embeddings(embed(given, self._model(), **options))
        usual = self.section["fit"]["explained_variance"] or 0
        if len(vectors) >= FEWEST_COMPARED and (
            (kept := dictionary.evaluate(vectors).explained_variance) < min(usual / 4, 0.1)
        ):
            warnings.warn(
                f"The atoms keep {max(kept, 0):.0%} of these embeddings' variance, and {usual:.0%} "
                "of the study's. Check that the model and the observations are of the same kind.",
                GrovrWarning,
                stacklevel=5,
            )
        codes = codes_frame(dictionary.encode(vectors), names)
        return {name: codes[name] for name in names}

    def _model(self) -> Model:
        if EMBEDDER_FILE in self.files:
            return TextEmbedder.from_bytes(self.files[EMBEDDER_FILE], EMBEDDER_FILE)
        model: Model | None = self.model or self._reading.get("model")
        if model is None:
            raise InputError(
                f"The study's embeddings came from {self.section['model'] or 'elsewhere'}, which "
                "its folder does not hold. Give that model again as model=, or give embeddings=."
            )
        return model


def _reading(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def read_first(rule: "ChainRule", X: Any, *args: Any, **options: Any) -> Any:
        names = ("observations", "embeddings", "model", "key")
        rule = rule.given(**{name: options.pop(name) for name in names if name in options})
        return method(rule, rule.complete(X), *args, **options)

    return read_first


@dataclass(frozen=True, repr=False)
class ChainRule(PolicyTree):
    """A rule that takes a table with the study's text column, or `Texts` or `Images` themselves.

    `predict`, `chances`, `leaves`, `apply` and `explain` also take `observations=` (or their
    folder) or `embeddings=`, joined to the table by the study's key or by `key=`; and `model=`,
    for a function or for a folder that has moved.
    """

    reader: Reader = field(kw_only=True, compare=False)

    predict = _reading(PolicyTree.predict)
    chances = _reading(PolicyTree.chances)
    leaves = _reading(PolicyTree.leaves)
    apply = _reading(PolicyTree.apply)
    explain = _reading(PolicyTree.explain)

    @classmethod
    def of(cls, rule: PolicyTree, reader: Reader) -> "ChainRule":
        return cls(**{f.name: getattr(rule, f.name) for f in fields(PolicyTree)}, reader=reader)

    def given(self, **inputs: Any) -> "ChainRule":
        inputs = {name: value for name, value in inputs.items() if value is not None}
        return replace(self, reader=replace(self.reader, **inputs))

    def complete(self, X: Any) -> Any:
        """The table, with the atoms and words that the rule reads."""
        if isinstance(X, list) and X and all(isinstance(text, str) for text in X):
            X = Texts(X)
        if isinstance(X, Observations):
            table = pd.DataFrame(index=X.ids)
            sites = Sites.of(table, np.arange(len(X)), None)
            reader = replace(self.reader, observations=X)
            found = reader.columns(sites, names := reader.lacking(self.variables, []))
            return table.assign(**{name: np.asarray(found[name]) for name in names})
        if isinstance(X, Mapping) and not any(np.ndim(value) for value in X.values()):
            X = pd.DataFrame([X])
        elif isinstance(X, pd.Series):
            is_column = X.name is not None and X.name == self.reader.section.get("text")
            X = X.to_frame() if is_column else X.to_frame().T.infer_objects()
        if isinstance(X, np.ndarray):
            return X
        return self.reader.complete(as_frame(X, "X"), self.variables)

    def columns_of(self, X: TableLike) -> dict[str, pd.Series]:
        return super().columns_of(self.complete(X))

    def encode(self, X: TableLike) -> Floats:
        return super().encode(self.complete(X))


@dataclass(frozen=True, repr=False, eq=False)
class ChainStudy(Study):
    """A study whose rules score raw observations. `model` is kept when it is a function."""

    model: Model | None = None

    def rule(self, outcome: str, *, unrecommended: bool = False) -> ChainRule:
        rule = super().rule(outcome, unrecommended=unrecommended)
        return ChainRule.of(rule, Reader.of(self.results, self.private_files, self.model))


def rule_in(folder: Path, rule: PolicyTree) -> PolicyTree:
    """The rule with its chain's reader, if it is a rule of the chain in this folder."""
    results, private = STUDY.read(folder / RESULTS), folder / PRIVATE
    policies = [figures["policy"] or {} for _, figures in ruled(results).values()]
    saved = (policy.get(part) for policy in policies for part in ("tree", "recommended"))
    # Another study's atoms have the same names, and mean something else.
    roots = [PolicyTree.from_dict(own).to_dict()["root"] for own in saved if own]
    if not results.get("representation") or rule.to_dict()["root"] not in roots:
        return rule
    names = (DICTIONARY_FILE, EMBEDDER_FILE, READING_FILE)
    files = {n: (private / n).read_bytes() for n in names if os.access(private / n, os.R_OK)}
    return ChainRule.of(rule, Reader.of(results, files))
