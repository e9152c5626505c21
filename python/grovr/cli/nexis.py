"""`grovr nexis`."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, reads_tables
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, refuse_to_overwrite, to_json, write_atomically

if TYPE_CHECKING:
    import pandas as pd

    from grovr.data.read import RawTable
    from grovr.modifiers import Candidates, NexisResult

SEARCH = ("alpha", "test", "gate", "rho", "interleave", "atoms", "min_active", "max_selected")


@click.command()
@click.argument("data")
@click.option("--outcome", metavar="COL", help="The outcome.")
@click.option("--treatment", metavar="COL", help="Who was treated.")
@click.option("--treated", metavar="LEVEL", help="The treated level, unless it is 1 or yes.")
@click.option("--control", metavar="LEVEL", help="The control level.")
@click.option("--candidates", type=COMMA_LIST, default=(), help="Names, or patterns like 'atom_*'.")
@click.option("--table", metavar="FILE", multiple=True, help="More candidates: a table or .npz.")
@click.option("--table-columns", type=COMMA_LIST, help="Of each table.  [default: all but the key]")
@click.option("--key", metavar="COL[=COL]", help="Join the tables by this site id, not by row.")
@click.option("--before", metavar="COL", help="The outcome before treatment, to use its change.")
@click.option("--cluster", metavar="COL", help="Cluster ids.  [default: the key]")
@click.option("--strata", metavar="COL", help="Randomisation strata, as fixed effects.")
@click.option("--weight", metavar="COL", help="Sample weights.")
@click.option("--scores", type=COMMA_LIST, metavar="COL[,COL]", help="Effect, or control,treated.")
@click.option("--adjust-for", type=COMMA_LIST, default=(), help="Confounders: fit the scores in R.")
@click.option("--num-trees", default=2000, show_default=True, help="For fitted scores.")
@click.option("--assume-randomised", is_flag=True, help="Even if candidates predict treatment.")
@click.option("--alpha", default=0.05, show_default=True, help="Chance of any false certification.")
@click.option(
    "--test",
    type=click.Choice(["robust", "linear", "gcm"]),
    default="robust",
    show_default=True,
    help="Only robust keeps its level with skewed outcomes, rare atoms and clusters.",
)
@click.option(
    "--gate",
    type=click.Choice(["bonferroni", "fdr"]),
    default="bonferroni",
    show_default=True,
    help="Of the forward step.",
)
@click.option("--rho", type=float, help="Stop when |t| falls below this share of the least so far.")
@click.option("--interleave", is_flag=True, help="Run a backward step after each entry.")
@click.option(
    "--atoms/--no-atoms", default=None, help="Allow for noisy sizes in mostly zero columns."
)
@click.option("--min-active", default=5, show_default=True, help="Fewest rows, sites or clusters.")
@click.option("--max-selected", default=10, show_default=True, help="At most 14.")
@click.option("--seed", default=1, show_default=True, help="For gcm and for fitted scores.")
@click.option(
    "--plots", type=click.Path(file_okay=False), help="Draw three figures in this folder."
)
@emits_table
@reads_tables
def nexis(data: str, read: Read, emit: Emit, **options: Any) -> None:
    """Which of many correlated candidates modify the treatment effect?

    Candidates must be measured before treatment. Treatment is taken as randomised unless there
    are doubly robust scores, given with --scores or fitted with --adjust-for. What is found is a
    hypothesis to test in new data.

    \b
    Examples:
      grovr nexis trial.csv --treatment grant --outcome employed --candidates 'age,sex,atom_*'
      grovr nexis people.csv --treatment grant --outcome spend_2017 --before spend_2015 \\
          --candidates age,sex --table codes.npz --key village --plots figures
      grovr nexis survey.dta --treatment quit --outcome gain --candidates 'x*' --adjust-for 'x*'
    """
    import grovr
    from grovr.core.columns import find, select

    _check_choices(options, emit)
    key, _, table_key = (options["key"] or "").partition("=")
    groups = [options["cluster"], options["strata"], key or None]
    responses = [options["outcome"], options["treatment"], *(options["scores"] or ())]
    responses = [name for name in responses if name]
    named = [*options["candidates"], *options["adjust_for"]]
    paths = [path for path in options["table"] if Path(path).suffix.lower() != ".npz"]
    ids = [name for name in groups if name]
    wanted = [*filter(None, [*responses, options["before"], options["weight"], *named, *ids])]
    main, *others = _open_together(read, data, paths, wanted)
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
    usable = _usable_rows(frame, responses, options)
    frame = frame[usable]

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
    elif options["adjust_for"]:
        X = frame[select(frame, options["adjust_for"])]
        given = {"scores": _fit_scores(X, given, design, options)}
    search = {name: options[name] for name in (*SEARCH, "assume_randomised", "seed")}
    _report(grovr.nexis(Z, **given, **design, **search), emit, options["plots"])


def _check_choices(options: Json, emit: Emit) -> None:
    if not options["candidates"] and not options["table"]:
        raise InputError("Name the candidates with --candidates, or give a --table of them.")
    if not options["table"] and (options["key"] or options["table_columns"]):
        raise InputError("--key and --table-columns apply to a --table, and there is none.")
    observed = [options["outcome"], options["treatment"]]
    if any([*observed, options["adjust_for"]]) if options["scores"] else not all(observed):
        raise InputError("Give either --outcome and --treatment, or --scores alone.")
    if emit.out:
        refuse_to_overwrite(emit.out, *options["table"])


def _usable_rows(frame: "pd.DataFrame", responses: list[str], options: Json) -> "pd.Series":
    """Recode the treatment, and mark the rows that have an arm and every outcome."""
    from grovr.core.columns import find
    from grovr.data.inputs import Rows

    if options["treatment"]:
        name = find(frame, options["treatment"])
        levels = {level: options[level] for level in ("treated", "control")}
        frame[name] = Rows.of(frame).treatment(frame[name], **levels, allow_other=True)
    needed = [find(frame, name) for name in (*responses, options["before"]) if name]
    usable = frame[needed].notna().all(axis=1)
    if not usable.any():
        raise InputError(f"No row has all of {', '.join(map(repr, needed))}.")
    if not usable.all():
        message = f"{(~usable).sum():,} rows lack an outcome or are in neither arm: left out."
        warnings.warn(message, GrovrWarning, stacklevel=1)
    return usable


def _open_together(read: Read, data: str, paths: list[str], needs: list[str]) -> list["RawTable"]:
    """Each file, with the reading options that suit it.

    One that names a column applies wherever that column is, and a sheet or row to `data` alone.
    """
    from grovr.core.columns import select
    from grovr.data.read import open_table

    reading = read.reading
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

    def suited(table: "RawTable") -> "RawTable":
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
    table: "RawTable", columns: tuple[str, ...] | None, key: str, table_key: str
) -> "Candidates":
    """A table's ids are in the column named as the key, or else in `id` as `represent` writes."""
    from grovr.core.columns import find, matches
    from grovr.modifiers import Candidates

    name = table_key or key
    if not table_key and not (key and matches(table.names, key)) and (key or not columns):
        name = next(iter(matches(table.names, "id")), name)
    ids = [name] if name else []
    frame = table.typed([*columns, *ids] if columns else None, text_columns=ids)
    return Candidates(frame, ids=frame.pop(find(frame, name)) if name else None)


def _sparse_candidates(path: str, columns: tuple[str, ...] | None) -> "Candidates":
    from grovr.core.columns import select
    from grovr.modifiers import load_candidates

    table = load_candidates(path)
    if not columns or table.names is None:
        return table
    places = {str(name): place for place, name in enumerate(table.names)}
    names = select(places, columns)
    return replace(table, values=table.values[:, [places[name] for name in names]], names=names)


def _paired(table: "Candidates", path: str, usable: "pd.Series", key: Any) -> "Candidates":
    """The table joined by key when it has ids, and otherwise paired with the data row by row."""
    if table.ids is not None:
        if key is None:
            raise InputError(
                f"'{path}' has ids, so its rows need not be in the data's order. To join them, "
                "give --key, the data's column of those ids."
            )
        return replace(table, key=key)
    if table.values.shape[0] != len(usable):
        raise InputError(
            f"'{path}' has {table.values.shape[0]:,} rows, but the data have {len(usable):,}. "
            "To join a table of sites, give --key; a .npz then needs an array of `ids`."
        )
    values = table.values[usable.to_numpy()]
    values = values.set_axis(usable.index[usable]) if hasattr(values, "set_axis") else values
    return replace(table, values=values)


def _fit_scores(X: "pd.DataFrame", given: Json, design: Json, options: Json) -> "pd.DataFrame":
    from grovr import causal_forest
    from grovr.data.inputs import Rows

    rows = Rows.of(X)
    Y = rows.numbers(given["Y"], "Outcome")
    if given["before"] is not None:
        Y = Y - rows.numbers(given["before"], "Earlier outcome")
    if (strata := given["strata"]) is not None:
        X = X.assign(**{strata.name: strata.astype("category")})
    size = {name: options[name] for name in ("num_trees", "seed")}
    return causal_forest(X, Y, given["W"], **design, **size).double_robust_scores(engine="native")


def _report(result: "NexisResult", emit: Emit, plots: str | None) -> None:
    from grovr.io.write import write_table

    if emit.out:
        write_table(result.to_frame().reset_index(), emit.out)
    if plots:
        from matplotlib import pyplot

        pyplot.switch_backend("agg")
        drawings = {"effects": result.plot, "path": result.plot_path}
        for name, draw in (drawings | {"screening": result.plot_screening}).items():
            with write_atomically(Path(plots) / f"nexis-{name}.png") as partial:
                draw()
                pyplot.savefig(partial, dpi=150)
    click.echo(to_json({"format": 1} | result.to_dict()) if emit.as_json else result.summary())
