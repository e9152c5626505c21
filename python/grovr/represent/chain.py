"""The whole chain: observations → codes → NEXIS → labels → a rule → the report."""

import tempfile
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import pandas as pd

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import TableLike
from grovr.core.checks import check_choice, check_number
from grovr.core.columns import find, listing
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.files import Json, PathLike
from grovr.core.scores import Scores
from grovr.data.inputs import as_frame
from grovr.report.page import write_report
from grovr.represent.candidates import represent_sites
from grovr.represent.codes import MIN_ACTIVE
from grovr.represent.dictionary import Dictionary
from grovr.represent.embedding import POOLINGS, Model
from grovr.represent.labels import Labeller
from grovr.represent.observations import Observations
from grovr.represent.section import PUBLISHABLE, Section, map_layers, selected_atoms
from grovr.represent.sites import Sites, positions
from grovr.study.checks import prepare
from grovr.study.design import Design
from grovr.study.folder import check_folder
from grovr.study.modifiers import find_modifiers
from grovr.study.run import run_design
from grovr.study.spec import StudySpec
from grovr.study.study import Study


def run_chain(
    data: TableLike,
    *,
    key: str | None = None,
    observations: Observations | None = None,
    model: Model | None = None,
    pooling: str = "mean",
    embeddings: Any = None,
    dictionary: Dictionary | PathLike | None = None,
    pool: Any = None,
    atoms: int | None = None,
    k: int | None = None,
    min_active: int = MIN_ACTIVE,
    device: str | None = None,
    labeller: Labeller | None = None,
    coordinates: tuple[str, str] | None = None,
    publish: Sequence[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    **options: Any,
) -> Study:
    """A study whose rules split on what NEXIS certifies among atoms and survey columns.

    NEXIS and the tree see the training rows only, so the held-out value is honest. NEXIS on all
    rows is reported beside it as the discovery, and no rule uses that.

    Args:
        data: A table with a row for each person.
        key: The column that holds each row's observation id. Rows that share an observation
            are one cluster, unless `cluster` is given. Without a key, the index is the id.
            Observations or embeddings that have no ids are paired with rows by position.
        observations: `Images`, `Tiles` or `Texts`. Tiles also give spectral indices.
        model, pooling, device: As for `embed`.
        embeddings: Precomputed embeddings in place of `model`, as for `read_embeddings`.
        dictionary: A trained dictionary or its file. Otherwise one is trained on `pool`, or on
            every observation given, with `atoms` and `k` sized to the pool unless set.
        min_active: The fewest observations in which an atom must be active to be a candidate.
        labeller: Where to send the selected atoms' examples. Without it, nothing is sent.
        coordinates: The longitude and latitude columns, for maps.
        publish: "examples" puts contact sheets or texts in the results and report, and "sites"
            exact coordinates. Otherwise they are under private/ alone.
        options: Those of `run_study`, starting with treatment, outcomes and covariates. Every
            outcome gets a rule unless `policy_outcomes` is given.
    """
    publish = [publish] if isinstance(publish, str) else publish
    for part in publish:
        check_choice("publish", part, PUBLISHABLE)
    check_choice("pooling", pooling, POOLINGS[:-1])
    check_number("min_active", min_active, 1, whole=True)
    if not isinstance(observations, Observations | None):
        raise InputTypeError("observations must be Images(...), Tiles(...) or Texts(...).")
    if labeller is not None and observations is None:
        raise InputError("Labels are read from observations: give the images, tiles or texts too.")
    if out is not None:
        check_folder(out, overwrite=overwrite)
    table = as_frame(data, "The data").rename(columns=str)
    if not table.index.is_unique:
        raise InputError("The data's index repeats labels. Call reset_index(drop=True) first.")
    key = None if key is None else find(table, key)
    spec, used = _plan(table, key, options)
    rows, sites = table.iloc[used], Sites.of(table, used, key)
    places = None if coordinates is None else positions(rows, coordinates, sites)
    cautions = _split_sites(rows, sites, spec.cluster)

    represented = represent_sites(
        sites,
        observations=observations,
        model=model,
        pooling=pooling,
        embeddings=embeddings,
        dictionary=dictionary,
        pool=pool,
        atoms=atoms,
        k=k,
        min_active=min_active,
        device=device,
        seed=spec.seed,
    )
    added = represented.indices.join(represented.atoms).iloc[sites.of_row].set_axis(rows.index)
    if clashing := [name for name in added if name in spec.columns]:
        raise InputError(f"The study adds columns named {listing(clashing)}. Rename your own.")
    widened = replace(spec, policy_covariates=[*spec.policy_covariates, *added])
    design = prepare(table[spec.columns].join(added), widened)
    study = run_design(design, out=None, executor=executor)
    study = replace(
        study, results=study.results | {"warnings": [*study.results["warnings"], *cautions]}
    )

    discovery = {name: _discover(design, name, scored) for name, scored in study.rows.items()}
    selected = selected_atoms(study, discovery, represented, labeller, spec.seed)
    counts = {
        "atoms": represented.atoms.shape[1],
        "indices": represented.indices.shape[1],
        "survey": len(spec.policy_covariates),
    }
    common = represented.summary | {"candidates": counts, "discovery": discovery}
    section = Section(common, selected, places, map_layers(study, selected, sites))
    files = {"dictionary.npz": represented.dictionary.to_bytes()} | _private_files(study, section)
    study = study.with_section("representation", section.to_dict(publish), files)
    if out is not None:
        study.save(out, overwrite=overwrite)
    return study


def _plan(table: pd.DataFrame, key: str | None, options: Json) -> tuple[StudySpec, Any]:
    """The specification and the positions of its rows, checked before any model runs."""
    options = options | {"modifiers": "nexis"}
    if (
        options.get("cluster") is None
        and key is not None
        and table[key].dropna().duplicated().any()
    ):
        options["cluster"] = key
    design = prepare(table, StudySpec.from_dict(options))
    # An effect that averages to zero can still differ from place to place.
    ruled = design.spec.policy_outcomes or design.spec.outcomes
    return replace(design.spec, policy_outcomes=ruled), table.index.get_indexer(design.inputs.index)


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


def _discover(design: Design, outcome: str, scored: pd.DataFrame) -> Json | None:
    """The study's own search, on every row."""
    rows = scored["position"].to_numpy()
    scores = Scores(scored[list(TWO_ARMS)].to_numpy(), TWO_ARMS, design.cohort.sample.take(rows))
    return find_modifiers(design, rows, scores)


def _private_files(study: Study, section: Section) -> dict[str, bytes]:
    """Each atom's examples, and the report with nothing held back."""
    shown = [atom.exhibit for atom in section.atoms if atom.exhibit]
    files = {f"atoms/{exhibit.name}{exhibit.ending}": exhibit.to_bytes() for exhibit in shown}
    if (whole := section.to_dict(PUBLISHABLE))["published"]:
        with tempfile.TemporaryDirectory() as folder:
            page = write_report(study.results | {"representation": whole}, folder)
            files["report.html"] = page.read_bytes()
    return files
