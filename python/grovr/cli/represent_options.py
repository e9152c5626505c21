"""The groups of options that the `grovr represent` commands share, and what each group opens."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from grovr.cli.options import COMMA_LIST, Command, Read

if TYPE_CHECKING:
    import pandas as pd

    from grovr.represent import Embeddings, Labeller, Tiles
    from grovr.represent.embedding import Model
    from grovr.represent.observations import Observations

type Given = dict[str, Any]
type Decorator = Callable[[Command], Command]

FILE = click.Path(exists=True, dir_okay=False)
FOLDER = click.Path(exists=True, file_okay=False)


def _together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda f, add: add(f), reversed(options), command)


def _bands(_: object, __: object, items: tuple[str, ...] | None) -> dict[str, int] | None:
    try:
        return (
            {n.strip(): int(p) for n, p in (item.split("=") for item in items)} if items else None
        )
    except ValueError:
        raise click.BadParameter("Write each band as NAME=POSITION, such as red=3.") from None


TILE_FORMAT = _together(
    click.option(
        "--sensor", type=click.Choice(["landsat7", "landsat8"]), help="The tiles' sensor."
    ),
    click.option(
        "--bands",
        type=COMMA_LIST,
        callback=_bands,
        metavar="NAME=N,…",
        help="Positions, from 1, of blue, green, red, nir, swir1 and swir2 in other layouts.",
    ),
    click.option("--scale", type=float, help="Reflectance = value × scale + offset."),
    click.option("--offset", type=float),
    click.option("--nodata", type=float, help="A value that marks missing pixels."),
)
OBSERVATIONS = _together(
    click.option("--images", type=FOLDER, help="A folder of pictures, each named by its id."),
    click.option("--tiles", type=FOLDER, help="A folder of GeoTIFFs, each named by its id."),
    TILE_FORMAT,
    click.option("--text", metavar="COL", help="A column of text."),
)
TEXT_TABLE = _together(
    click.option("--texts", type=FILE, help="The table that holds the --text column."),
    click.option(
        "--key", metavar="COL", help="Its column of ids.  [default: none, so by position]"
    ),
)
DEVICE = click.option("--device", help="Such as cpu or cuda:1.  [default: a GPU if there is one]")
MODEL = _together(
    click.option("--model", metavar="NAME|DIR", help="A transformers model's hub name or folder."),
    click.option("--function", metavar="FILE.py:NAME", help="Run your own function as the model."),
    click.option(
        "--pooling",
        type=click.Choice(["mean", "first", "model", "tokens"]),
        default="mean",
        show_default=True,
        help="How a model's tokens become one vector. 'tokens' keeps them all, for a pool.",
    ),
    DEVICE,
)
EMBEDDING_COLUMNS = _together(
    click.option("--id", "id_column", metavar="COL", help="The embeddings' ids.  [default: id]"),
    click.option(
        "--columns", type=COMMA_LIST, metavar="COLS", help="Their dimensions.  [default: the rest]"
    ),
)
LABELLING = _together(
    click.option(
        "--label-url",
        metavar="URL",
        help="Send each atom's examples to this OpenAI-compatible address for a label. Its key, "
        "if any, is read from GROVR_LABEL_KEY.",
    ),
    click.option("--label-model", metavar="NAME", help="The model's name on that server."),
    click.option("--label-context", metavar="TEXT", help="What the observations are."),
    click.option("--label-timeout", type=float, metavar="SECONDS", help="[default: 120]"),
    click.option("--key-variable", metavar="NAME", help="Another variable to read the key from."),
)
JOIN = _together(
    click.option("--join", type=FILE, help="Add the columns to this table of people, by --key."),
    click.option("--key", metavar="COL", help="Its column of observation ids."),
)


def open_tiles(given: Given) -> "Tiles":
    from grovr.represent.tiles import Tiles

    layout = {name: given[name] for name in ("sensor", "bands", "scale", "offset", "nodata")}
    return Tiles(given["tiles"], **layout)


def open_observations(given: Given, read: Read) -> "Observations | None":
    from grovr.core.columns import find
    from grovr.represent.observations import Images, Texts

    if sum(given[name] is not None for name in ("images", "tiles", "texts")) > 1:
        raise click.UsageError("Give one of --images, --tiles and --texts.")
    if bool(given["texts"]) != bool(given["text"]):
        raise click.UsageError("Give --texts FILE and --text COL together.")
    if given["texts"]:
        table = read(given["texts"], columns=(), text_columns=[given["text"], given["key"]])
        texts = table[find(table, given["text"])]
        if given["key"] is None:
            return Texts(texts.tolist())
        return Texts.from_columns(texts, table[find(table, given["key"])])
    if given["tiles"]:
        return open_tiles(given)
    return Images(given["images"]) if given["images"] else None


def open_model(given: Given) -> "Model | None":
    import runpy

    model: Model | None = given["model"]
    if given["function"]:
        file, _, name = given["function"].rpartition(":")
        if model or not file.endswith(".py"):
            raise click.UsageError("Give either --model, or --function as FILE.py:NAME.")
        if not callable(model := runpy.run_path(str(FILE.convert(file, None, None))).get(name)):
            raise click.UsageError(f"'{file}' defines no function '{name}'.")
    return model


def open_embeddings(path: str, given: Given, read: Read) -> "Embeddings":
    from grovr.represent.vectors import read_embeddings

    # The reading options describe the table of people or texts, when there is one.
    if any(given.get(table) for table in ("data", "join", "texts")):
        read = Read({})
    columns = given["columns"] or ()
    return read_embeddings(path, id_column=given["id_column"], columns=columns, read=read)


def open_labeller(given: Given) -> "Labeller | None":
    names = ("label_url", "label_model", "label_context", "label_timeout", "key_variable")
    options = {n.removeprefix("label_"): given[n] for n in names if given[n] is not None}
    if not options:
        return None
    if not {"url", "model"} <= set(options):
        raise click.UsageError("Labels need --label-url and --label-model. There is no default.")
    from grovr.represent.labels import Labeller

    return Labeller(**options)


def join_rows(columns: "pd.DataFrame", given: Given, read: Read) -> "pd.DataFrame":
    """The table of --join with each row's observation's columns added, or just the columns."""
    from grovr.core.columns import find, listing
    from grovr.modifiers.ids import locate

    if bool(given["join"]) != bool(given["key"]):
        raise click.UsageError("Give --join FILE and --key COL together.")
    if not given["join"]:
        return columns
    table = read(given["join"], text_columns=[given["key"]])
    if clashing := [name for name in columns if name in table]:
        raise click.UsageError(f"'{given['join']}' already has the columns {listing(clashing)}.")
    positions = locate(table[find(table, given["key"])], columns.index, "observation")
    return table.join(columns.iloc[positions].set_axis(table.index))
