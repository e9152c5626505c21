"""The whole chain: observations → codes → NEXIS → labels → a rule → the report."""

import hashlib
import os
import tempfile
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from grovr.core.arrays import TableLike
from grovr.core.checks import check_choice
from grovr.core.columns import find, listing, matches
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.files import Json, PathLike, plain, to_json
from grovr.data.inputs import as_frame
from grovr.modifiers.evidence import ModifierTest
from grovr.modifiers.search import Gate
from grovr.modifiers.selection import LEAKAGE, TestName, check_search
from grovr.report import write_report
from grovr.represent import section
from grovr.represent.candidates import Represented, represent_sites
from grovr.represent.codes import MIN_ACTIVE, sparse_file
from grovr.represent.dictionary import Dictionary
from grovr.represent.embedding import Model
from grovr.represent.exhibits import drawing
from grovr.represent.labels import Labeller, Namer
from grovr.represent.ladder import Ladder, load_dictionary
from grovr.represent.names import DICTIONARY_FILE, EMBEDDER_FILE, LENGTH, READING_FILE
from grovr.represent.observations import Observations, Texts
from grovr.represent.scoring import READING, ChainStudy, text_lengths, texts_in
from grovr.represent.sites import Sites, positions
from grovr.represent.source import Source, Steps
from grovr.represent.vectors import read_embeddings
from grovr.represent.words import TextEmbedder
from grovr.study.checks import prepare
from grovr.study.design import Design
from grovr.study.folder import RESULTS, StudyFolder, check_folder, claim_folder
from grovr.study.run import run_design
from grovr.study.spec import StudySpec
from grovr.study.study import Study, load_study
from grovr.study.workers import workers_for


def run_chain(
    data: TableLike,
    *,
    text: str | None = None,
    key: str | None = None,
    observations: Observations | None = None,
    model: Model | None = None,
    pooling: str | None = None,
    layer: int | None = None,
    embeddings: Any = None,
    dictionary: Dictionary | Ladder | PathLike | None = None,
    pool: Any = None,
    atoms: int | None = None,
    k: int | None = None,
    words: bool = True,
    other_seeds: int = 2,
    device: str | None = None,
    min_active: int = MIN_ACTIVE,
    test: TestName | ModifierTest = "robust",
    gate: Gate = "bonferroni",
    rho: float | None = None,
    interleave: bool = False,
    leakage: float = LEAKAGE,
    max_selected: int = 10,
    labeller: Namer | None = None,
    false_colour: bool = False,
    coordinates: tuple[str, str] | None = None,
    publish: Sequence[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    progress: bool = True,
    **options: Any,
) -> ChainStudy:
    """A study whose rules split on what NEXIS certifies among atoms, words and survey columns.

    Each rule that is judged has a search of its own training rows, so the gain is honest.

    Args:
        data: A table with a row for each person.
        text: Its column of free text. This needs no model.
        key: The column that holds each row's observation id. Rows that share an observation
            are one cluster, unless `cluster` is given. Without a key, the index is the id.
            Observations or embeddings that have no ids are paired with rows by position.
        observations: `Images`, `Tiles` or `Texts`. Tiles also give spectral indices.
        model, pooling, layer, device: As for `embed`. Texts have a built-in model.
        embeddings: Precomputed embeddings in place of `model`, as for `read_embeddings`.
        dictionary: A trained dictionary or its file. Otherwise one is trained on `pool`, or on
            every observation given, with `atoms` and `k` sized to the pool unless set. Texts get
            a ladder of sizes.
        words: Whether texts' words and phrases are candidates too.
        other_seeds: How many more dictionaries to train, to see whether each finding comes back.
        min_active, test, gate, rho, interleave, leakage, max_selected: As for `nexis`.
        labeller: A `Labeller`, or a function from an `Exhibit` to a short text. Without one,
            nothing is sent anywhere.
        false_colour: Draw tiles' contact sheets with their infrared bands.
        coordinates: The longitude and latitude columns, for maps.
        publish: "examples" puts contact sheets or texts in the results and report, and "sites"
            exact coordinates. Otherwise they are under private/ alone.
        out: The folder to write. After an interruption, the same call resumes in it.
        options: Those of `run_study`, starting with treatment, outcomes and covariates. Every
            outcome gets a rule unless `policy_outcomes` is given.
    """
    publish = [publish] if isinstance(publish, str) else publish
    for part in publish:
        check_choice("publish", part, section.PUBLISHABLE)
    search: Json = {"test": test, "gate": gate, "rho": rho, "leakage": leakage}
    search |= {"min_active": min_active, "max_selected": max_selected}
    check_search(**search)
    table = as_frame(data, "The data").rename(columns=str)
    if not table.index.is_unique:
        raise InputError("The data's index repeats labels. Call reset_index(drop=True) first.")
    key = None if key is None else find(table, key)
    observations, text = _observations(table, observations, text, key)
    source = Source(
        observations=observations,
        model=model,
        pooling=pooling,
        layer=layer,
        embeddings=None if embeddings is None else read_embeddings(embeddings),
        dictionary=load_dictionary(dictionary) if _is_path(dictionary) else dictionary,  # type: ignore[arg-type]
        pool=None if pool is None else read_embeddings(pool),
        atoms=atoms,
        k=k,
        other_seeds=other_seeds,
        device=device,
    )
    _check_labelling(labeller, observations, false_colour)
    derived = [LENGTH] * bool(text and not options.get("covariates"))
    if text and derived:  # The forests need something to split on.
        table = table.assign(**{LENGTH: text_lengths(texts_in(table, text))})
        options |= {"covariates": derived}
    design = _plan(table, key, options)
    used = table.index.get_indexer(design.inputs.index)
    rows, sites = table.iloc[used], Sites.of(table, used, key)
    places = None if coordinates is None else positions(rows, coordinates, sites)
    cautions = _split_sites(rows, sites, design.spec.cluster)
    source.of_sites(sites)
    if out is not None and not (Path(out) / RESULTS).exists():  # Before any model is run.
        check_folder(out, overwrite=overwrite)

    search |= {"interleave": interleave}
    shown = [_name_of(labeller), false_colour, places, publish, text, list(map(str, sites.ids))]
    about = [source.recipe(), search | {"test": _name_of(test)}, words, sites.of_row, shown]
    design = replace(design, recipe=hashlib.sha256(to_json(about).encode()).hexdigest())
    with _claim(design, out, overwrite, executor) as folder:
        if folder and not overwrite and folder.is_finished():
            saved = load_study(folder.path)
            if not (saved.failures or folder.lacks_files()):
                return ChainStudy(saved.results, saved.private_files, model)
        source = source.with_model(steps := Steps(folder))
        represented = represent_sites(
            sites, source, steps, words=words, search=search, seed=design.spec.seed
        )
    if clashing := [name for name in design.inputs if name in set(represented.offered.names)]:
        raise InputError(f"The study adds columns named {listing(clashing)}. Rename your own.")

    def finish(study: Study) -> Study:
        drawn = {"seed": design.spec.seed, "false_colour": false_colour}
        selected = section.selected_atoms(study.results, represented, labeller, **drawn)
        results = section.relabelled(study.results, selected, represented.offered.titles)
        results = results | {"warnings": [*results["warnings"], *cautions]}
        common: Json = represented.summary | {
            "text": text,
            "columns": [*derived, *(name for name in study.inputs if name not in design.inputs)],
            "discovery": section.discoveries(results),
            "findings": section.findings(results),
        }
        common["candidates"] |= {"survey": len(design.spec.policy_covariates)}
        part = section.Section(common, selected, places, section.map_layers(study, selected, sites))
        files = _scoring_files(source, represented, sites) | _exhibit_files(results, part)
        results["representation"] = plain(part.to_dict(publish))
        return Study(results, {**study.private_files, **files})

    running: Json = {"out": out, "overwrite": overwrite, "executor": executor, "progress": progress}
    study = run_design(replace(design, offered=represented.offered), finish=finish, **running)
    return ChainStudy(study.results, study.private_files, model)


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)


def _name_of(given: object) -> object:
    if isinstance(given, Labeller):
        return [given.url, given.model, given.context]
    return getattr(given, "__qualname__", type(given).__name__) if callable(given) else given


def _observations(
    table: pd.DataFrame, observations: Observations | None, text: str | None, key: str | None
) -> tuple[Observations | None, str | None]:
    """The observations, and the table's column that holds them, if one does."""
    if text is None:
        column = observations.column if isinstance(observations, Texts) else None
        return observations, column if isinstance(column, str) and matches(table, column) else None
    if observations is not None:
        raise InputError("Give text= or observations=, not both.")
    if not isinstance(text, str):
        raise InputTypeError("text= is a column's name. Give other texts as observations=Texts(…).")
    return texts_in(table, text, key), find(table, text)


def _check_labelling(
    labeller: Namer | None, observations: Observations | None, false_colour: bool
) -> None:
    if not (labeller is None or isinstance(labeller, Labeller) or callable(labeller)):
        raise InputTypeError("labeller must be a Labeller, or a function of an Exhibit.")
    if labeller is not None and observations is None:
        raise InputError("Labels are read from observations: give the images, tiles or texts too.")
    if false_colour:
        drawing(observations, false_colour)


def _plan(table: pd.DataFrame, key: str | None, options: Json) -> Design:
    options = options | {"modifiers": "nexis"}
    shared = key is not None and table[key].dropna().duplicated().any()
    if shared and options.get("cluster") is None:
        options["cluster"] = key
    design = prepare(table, StudySpec.from_dict(options))
    # An effect that averages to zero can still differ from place to place.
    ruled = design.spec.policy_outcomes or design.spec.outcomes
    return replace(design, spec=replace(design.spec, policy_outcomes=ruled))


def _claim(
    design: Design, out: PathLike | None, overwrite: bool, executor: Executor | None
) -> AbstractContextManager[StudyFolder | None]:
    if out is None:
        return nullcontext()
    fingerprint = design.fingerprint(workers_for(executor).versions(design.spec.engine))
    return claim_folder(out, fingerprint, overwrite=overwrite, inputs=design.sources)


def _split_sites(rows: pd.DataFrame, sites: Sites, cluster: str | None) -> list[str]:
    if cluster is None or not (split := (rows[cluster].groupby(sites.of_row).nunique() > 1).sum()):
        return []
    caution = (
        f"{split:,} values of {sites.key!r} span more than one cluster of {cluster!r}. One "
        "observation can then be in both the training and the held-out rows, and chance "
        f"differences between places can pass for modifiers. Cluster by {sites.key!r}, or by "
        "something larger."
    )
    warnings.warn(caution, GrovrWarning, stacklevel=3)
    return [caution]


def _scoring_files(source: Source, represented: Represented, sites: Sites) -> dict[str, bytes]:
    """All the candidates, and what it takes to work them out for new observations."""
    model, offered = source.model, represented.offered
    place = None if model is None or callable(model) else os.fspath(model)
    reading = {
        "format": READING.number,
        "model": os.path.abspath(place) if place and os.path.exists(place) else place,
        "pooling": source.pooling,
        "layer": source.layer,
        "options": source.observations.settings if source.observations else {},
    }
    if place and place.endswith(".npz"):
        model = TextEmbedder.load(place)
    return {
        DICTIONARY_FILE: represented.dictionary.to_bytes(),
        READING_FILE: to_json(reading).encode(),
        "codes.npz": sparse_file(offered.values, offered.names, sites.ids if sites.key else None),
    } | ({EMBEDDER_FILE: model.to_bytes()} if isinstance(model, TextEmbedder) else {})


def _exhibit_files(results: Json, part: section.Section) -> dict[str, bytes]:
    """Each atom's examples, and the report with nothing held back."""
    shown = [atom.exhibit for atom in part.atoms if atom.exhibit]
    files = {f"atoms/{exhibit.name}{exhibit.ending}": exhibit.to_bytes() for exhibit in shown}
    if (whole := plain(part.to_dict(section.PUBLISHABLE)))["published"]:
        with tempfile.TemporaryDirectory() as folder:
            page = write_report(results | {"representation": whole}, folder)
            files["report.html"] = page.read_bytes()
    return files
