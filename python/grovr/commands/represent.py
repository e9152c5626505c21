"""What the `grovr represent` commands do with their options."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pandas as pd

from grovr.commands.functions import open_function, open_model
from grovr.core.columns import find, listing
from grovr.core.errors import InputError
from grovr.core.files import Json, write_json
from grovr.data.read import read_table
from grovr.modifiers.ids import locate
from grovr.represent import (
    Embeddings,
    Images,
    Labeller,
    Texts,
    Tiles,
    exhibit,
    load_dictionary,
    read_embeddings,
    run_chain,
)
from grovr.represent.codes import active_atoms, codes_frame, save_codes
from grovr.represent.labels import LABEL, Label, LabelError, Namer, label_with
from grovr.represent.observations import Observations
from grovr.study.study import Study

type Read = Callable[..., pd.DataFrame]

PASSED = (
    *("pooling", "layer", "dictionary", "atoms", "k", "words", "other_seeds", "device"),
    *("min_active", "test", "gate", "rho", "interleave", "leakage", "max_selected"),
    *("false_colour", "coordinates", "out", "overwrite"),
)


def open_tiles(given: Json) -> Tiles:
    layout = {name: given[name] for name in ("sensor", "bands", "scale", "offset", "nodata")}
    return Tiles(given["tiles"], level=given["level"], **layout)


def open_observations(given: Json, read: Read) -> Observations | None:
    if sum(given[name] is not None for name in ("images", "tiles", "texts")) > 1:
        raise InputError("Give one of --images, --tiles and --texts.")
    if bool(given["texts"]) != bool(given["text"]):
        raise InputError("Give --texts FILE and --text COL together.")
    if given["texts"]:
        table = read(given["texts"], columns=(), text_columns=[given["text"], given["key"]])
        texts = table[find(table, given["text"])]
        if given["key"] is None:
            return Texts(texts.tolist())
        return Texts.from_columns(texts, table[find(table, given["key"])])
    if given["tiles"]:
        return open_tiles(given)
    return Images(given["images"], white=given["white"]) if given["images"] else None


def open_embeddings(path: str, given: Json, read: Read) -> Embeddings:
    # The reading options describe the table of people or texts, when there is one.
    if any(given.get(table) for table in ("data", "join", "texts")):
        read = partial(read_table, file_rows=True)
    columns = given["columns"] or ()
    return read_embeddings(path, id_column=given["id_column"], columns=columns, read=read)


def open_labeller(given: Json) -> Namer | None:
    names = ("label_url", "label_model", "label_context", "label_timeout", "key_variable")
    options = {n.removeprefix("label_"): given[n] for n in names if given[n] is not None}
    if function := given["label_function"]:
        if options:
            raise InputError("Give either --label-function, or a server with --label-url.")
        return open_function(function)
    if not options:
        return None
    if not {"url", "model"} <= set(options):
        raise InputError("Labels need --label-url and --label-model. There is no default.")
    return Labeller(**options)


def join_rows(columns: pd.DataFrame, given: Json, read: Read) -> pd.DataFrame:
    """The table of --join with each row's observation's columns added, or just the columns."""
    if bool(given["join"]) != bool(given["key"]):
        raise InputError("Give --join FILE and --key COL together.")
    if not given["join"]:
        return columns
    table = read(given["join"], text_columns=[given["key"]])
    if clashing := [name for name in columns if name in table]:
        raise InputError(f"'{given['join']}' already has the columns {listing(clashing)}.")
    positions = locate(table[find(table, given["key"])], columns.index, "observation")
    return table.join(columns.iloc[positions].set_axis(table.index))


def encode_file(
    dictionary: str, embeddings: str, sparse: str | None, given: Json, read: Read
) -> tuple[str, pd.DataFrame | None]:
    """A note on the fit, and the table of codes unless they go to the file `sparse`."""
    learned, source = load_dictionary(dictionary), open_embeddings(embeddings, given, read)
    if given["join"] and source.ids is None:
        raise InputError("--join needs embeddings that have ids.")
    device = given["device"]
    codes, fit = learned.encode(source, device=device), learned.evaluate(source, device=device)
    atoms = given["atoms"] or active_atoms(codes, min_active=given["min_active"])
    note = (
        f"Kept {len(atoms):,} of {learned.atoms:,} atoms; {fit.dead_atoms:,} are never active "
        f"here. The codes explain {fit.explained_variance:.1%} of the variance."
    )
    if sparse:
        save_codes(codes, atoms, sparse, ids=source.ids)
        return note, None
    ids = None if source.ids is None else source.ids.rename(source.ids.name or "id")
    return note, join_rows(codes_frame(codes, atoms, ids=ids), given, read)


def interpret_atoms(
    dictionary: str, embeddings: str, out: str, given: Json, read: Read
) -> Iterator[tuple[Path, Label | None, LabelError | None]]:
    """Write each atom's examples, and yield their file with any label or the reason for none."""
    labeller, source = open_labeller(given), open_embeddings(embeddings, given, read)
    if (observations := open_observations(given, read)) is None:
        raise InputError("Give --images, --tiles or --texts.")
    if (source.ids is not None) != observations.has_ids:
        raise InputError("Embeddings (--id) and observations (--key) must both have ids.")
    codes = codes_frame(load_dictionary(dictionary).encode(source), given["atoms"], ids=source.ids)
    if source.ids is not None:
        observations = observations.select(source.ids)
    drawn = {name: given[name] for name in ("shown", "false_colour")}
    exhibits = [exhibit(observations, codes[n].to_numpy(), name=str(n), **drawn) for n in codes]
    taken: list[str] = []
    Path(out).mkdir(mode=0o700, parents=True, exist_ok=True)
    for shown in exhibits:
        shown.save(path := Path(out) / f"{shown.name}{shown.ending}")
        try:
            if label := label_with(labeller, shown, taken) if labeller else None:
                taken.append(label.label)
                write_json({"format": LABEL.number, **label.to_dict()}, path.with_suffix(".json"))
            yield path, label, None
        except LabelError as error:
            yield path, None, error


def run_study_chain(
    table: pd.DataFrame, settings: Json, reading: Json, given: Json, read: Read
) -> Study:
    labeller, data, key, text = open_labeller(given), given["data"], given["key"], given["text"]
    if key or text or given["coordinates"]:
        extra = read(data, columns=given["coordinates"] or (), text_columns=[key, text], **reading)
        table = table.join(extra[extra.columns.difference(table.columns)])
    if text and (given["images"] or given["tiles"]):
        raise InputError("Give one of --images, --tiles and --text.")
    observations = open_observations(given | {"texts": None, "text": None}, read)
    embeddings, pool = (
        given[name] and open_embeddings(given[name], given, read) for name in ("embeddings", "pool")
    )
    if key is None and (observations or getattr(embeddings, "ids", None) is not None):
        raise InputError("Give --key, the column that holds each row's observation id.")
    return run_chain(
        table,
        text=text,
        key=key,
        observations=observations,
        model=open_model(given),
        embeddings=embeddings,
        pool=pool,
        labeller=labeller,
        publish=given["publish"] or (),
        **{name: given[name] for name in PASSED},
        **settings,
    )
