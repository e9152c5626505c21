"""What `grovr nexis` does: join the tables, get scores if asked, and search."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from grovr.commands.model import Model
from grovr.commands.scores import fit_scores
from grovr.core.columns import find, matches, select
from grovr.core.errors import InputError
from grovr.core.files import Json, write_atomically
from grovr.core.options import EQUAL, columns_in
from grovr.core.scores import Scores
from grovr.data.read import RawTable, open_table
from grovr.data.roles import Usable, usable_rows
from grovr.io.reading import Reading
from grovr.modifiers import Candidates, NexisResult, load_candidates, nexis

SEARCH = ("alpha", "test", "gate", "rho", "interleave", "atoms", "min_active", "max_selected")


def find_modifiers(data: str, reading: Reading, options: Json) -> NexisResult:
    _check_choices(options)
    key, _, table_key = (options["key"] or "").partition("=")
    groups = [options["cluster"], options["strata"], key or None]
    responses = [options["outcome"], options["treatment"], *(options["scores"] or ())]
    responses = [name for name in responses if name]
    chances = [name for name in columns_in(options["propensity"]) if name != EQUAL]
    named = [*options["candidates"], *options["adjust_for"], *chances]
    paths = [path for path in options["table"] if Path(path).suffix.lower() != ".npz"]
    ids = [name for name in groups if name]
    wanted = [*filter(None, [*responses, options["before"], options["weight"], *named, *ids])]
    main, *others = _open_together(reading, data, paths, wanted)
    frame = main.typed(wanted, text_columns=ids)
    tables = {
        path: _candidates(opened, options["table_columns"], key, table_key)
        for path, opened in zip(paths, others, strict=True)
    }
    offered = select(frame, named) + [name for table in tables.values() for name in table.values]
    if leaked := set(offered) & {find(frame, name) for name in responses}:
        raise InputError(
            f"{min(leaked)!r} is the outcome, the treatment or a score, so it can be neither a "
            "candidate nor a confounder."
        )
    treatment = options["treatment"] and find(frame, options["treatment"])
    needed = select(frame, filter(None, [*responses, options["before"]]))
    levels = {level: options[level] for level in ("treated", "control")}
    usable = usable_rows(frame, treatment=treatment, needed=needed, **levels)
    usable.warn()
    every_arm = frame.dropna(subset=needed)  # Known chances may name arms that are not compared.
    frame = usable.frame.assign(**{treatment: usable.treatment} if treatment else {})

    def column(name: str | None) -> Any:
        return frame[find(frame, name)] if name else None

    Z: list[Any] = [frame[select(frame, options["candidates"])]]
    for path in options["table"]:
        table = tables.get(path) or _sparse_candidates(path, options["table_columns"])
        Z.append(_paired(table, path, usable, column(key)))
    clusters = column(options["cluster"] or key)
    design = {"clusters": clusters, "sample_weights": column(options["weight"])}
    response = {"Y": "outcome", "W": "treatment", "before": "before", "strata": "strata"}
    given = {argument: column(options[name]) for argument, name in response.items()}
    if options["scores"]:
        given["scores"] = frame[[find(frame, name) for name in options["scores"]]]
        given["control"] = options["control"]
    elif options["adjust_for"]:
        given, design = {"scores": _fit_scores(every_arm, frame.index, options, key)}, {}
    return nexis(
        Z,
        **given,
        **design,
        **{name: options[name] for name in (*SEARCH, "leakage", "assume_randomised", "seed")},
    )


def _check_choices(options: Json) -> None:
    if not options["candidates"] and not options["table"]:
        raise InputError("Name the candidates with --candidates, or give a --table of them.")
    if not options["table"] and (options["key"] or options["table_columns"]):
        raise InputError("--key and --table-columns apply to a --table, and there is none.")
    if not options["adjust_for"] and (options["nuisance"] or options["propensity"] is not None):
        raise InputError("--nuisance and --propensity are for fitted scores: give --adjust-for.")
    observed = [options["outcome"], options["treatment"]]
    if any([*observed, options["adjust_for"]]) if options["scores"] else not all(observed):
        raise InputError("Give either --outcome and --treatment, or --scores alone.")


def _open_together(
    reading: Reading, data: str, paths: list[str], needs: list[str]
) -> list[RawTable]:
    """Each file, with the reading options that suit it.

    One that names a column applies wherever that column is, and a sheet or row to `data` alone.
    """
    general = replace(reading, categorical=(), numeric=(), missing=())
    opened = [open_table(data, general, needs=needs, whole=general != reading)]
    general = replace(general, sheet=None, header_row=None, last_row=None)
    opened += [open_table(path, general) for path in paths]
    names = list(dict.fromkeys(name for table in opened for name in table.names))
    categorical, numeric = select(names, reading.categorical), select(names, reading.numeric)
    marks = [
        (name, value)
        for column, _, value in (mark.rpartition("=") for mark in reading.missing)
        for name in (select(names, column) if column else [None])
    ]

    def suited(table: RawTable) -> RawTable:
        has = {None, *table.names}.__contains__
        own = replace(
            table.reading,
            categorical=tuple(filter(has, categorical)),
            numeric=tuple(filter(has, numeric)),
            missing=tuple(f"{name}={mark}" if name else mark for name, mark in marks if has(name)),
        )
        return replace(table, reading=own)

    return [suited(table) for table in opened]


def _candidates(
    table: RawTable, columns: tuple[str, ...] | None, key: str, table_key: str
) -> Candidates:
    """A table's ids are in the column named as the key, or else in `id` as `represent` writes."""
    name = table_key or key
    if not table_key and not (key and matches(table.names, key)) and (key or not columns):
        name = next(iter(matches(table.names, "id")), name)
    ids = [name] if name else []
    frame = table.typed([*columns, *ids] if columns else None, text_columns=ids)
    return Candidates(frame, ids=frame.pop(find(frame, name)) if name else None)


def _sparse_candidates(path: str, columns: tuple[str, ...] | None) -> Candidates:
    table = load_candidates(path)
    if not columns or table.names is None:
        return table
    places = {str(name): place for place, name in enumerate(table.names)}
    names = select(places, columns)
    return replace(table, values=table.values[:, [places[name] for name in names]], names=names)


def _paired(table: Candidates, path: str, usable: Usable, key: Any) -> Candidates:
    """The table joined by key when it has ids, and otherwise paired with the data row by row."""
    if table.ids is not None:
        if key is None:
            raise InputError(
                f"'{path}' has ids, so its rows need not be in the data's order. To join them, "
                "give --key, the data's column of those ids."
            )
        return replace(table, key=key)
    if table.values.shape[0] != len(usable.kept):
        raise InputError(
            f"'{path}' has {table.values.shape[0]:,} rows, but the data have {len(usable.kept):,}. "
            "To join a table of sites, give --key; a .npz then needs an array of `ids`."
        )
    values = table.values[usable.kept]
    values = values.set_axis(usable.frame.index) if hasattr(values, "set_axis") else values
    return replace(table, values=values)


def _fit_scores(frame: pd.DataFrame, rows: pd.Index, options: Json, key: str) -> Scores:
    shared = ("treated", "control", "weight", "strata", "before", "propensity", "num_trees", "seed")
    model = Model(
        outcome=[options["outcome"]],
        covariates=options["adjust_for"],
        treatment=[options["treatment"]],
        cluster=options["cluster"] or key or None,
        nuisance=options["nuisance"] or "blend",
        **{name: options[name] for name in shared},
    )
    scored = fit_scores(model, frame)
    return scored.scores.take(scored.data.frame.index.get_indexer(rows))


def draw(result: NexisResult, folder: str) -> None:
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    plots = {"effects": result.plot, "path": result.plot_path, "screening": result.plot_screening}
    for name, plot in plots.items():
        with write_atomically(Path(folder) / f"nexis-{name}.png") as partial:
            plot()
            pyplot.savefig(partial, dpi=150)
