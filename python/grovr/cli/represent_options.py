"""The groups of options that the `grovr represent` commands share, and what each group opens."""

import functools
from collections.abc import Callable

import click

from grovr.cli.options import COMMA_LIST, Command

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
    click.option("--level", type=click.IntRange(1, 2), help="Landsat's, if the files do not say."),
    click.option("--nodata", type=float, help="A value that marks missing pixels."),
)
OBSERVATIONS = _together(
    click.option("--images", type=FOLDER, help="A folder of pictures, each named by its id."),
    click.option("--white", type=float, help="The value that is white in 16-bit pictures."),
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
WHICH_MODEL = _together(
    click.option("--model", metavar="NAME|DIR", help="A pretrained model's hub name or folder."),
    click.option("--function", metavar="FILE.py:NAME", help="Run your own function as the model."),
)
MODEL = _together(
    WHICH_MODEL,
    click.option(
        "--pooling",
        type=click.Choice(["mean", "first", "last", "model", "tokens"]),
        help="How a model's tokens become one vector. 'tokens' keeps them all, for a pool.  "
        "[default: a sentence model's own, or else mean]",
    ),
    click.option("--layer", type=int, help="The block to pool, from 1.  [default: the last, -1]"),
    DEVICE,
)
EMBEDDING_COLUMNS = _together(
    click.option("--id", "id_column", metavar="COL", help="The embeddings' ids.  [default: id]"),
    click.option(
        "--columns", type=COMMA_LIST, metavar="COLS", help="Their dimensions.  [default: the rest]"
    ),
)
LABELLING = _together(
    click.option("--false-colour", is_flag=True, help="Show tiles' infrared on contact sheets."),
    click.option("--label-function", metavar="FILE.py:NAME", help="Label with your own function."),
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
NEW_OBSERVATIONS = _together(
    click.option(
        "--images", "--tiles", type=FOLDER, help="For a chain's rule: DATA's pictures or tiles."
    ),
    click.option("--embeddings", type=FILE, help="Their embeddings, in place of a model."),
    click.option(
        "--key", metavar="COL", help="DATA's column of their ids.  [default: the study's]"
    ),
    WHICH_MODEL,
)
SEARCH = _together(
    click.option(
        "--test",
        type=click.Choice(["robust", "linear", "gcm"]),
        default="robust",
        show_default=True,
        help="Only robust keeps its level with skewed outcomes, rare atoms and clusters.",
    ),
    click.option(
        "--gate",
        type=click.Choice(["bonferroni", "fdr"]),
        default="bonferroni",
        show_default=True,
        help="Of the forward step.",
    ),
    click.option(
        "--rho", type=float, help="Stop when |t| falls below this share of the least so far."
    ),
    click.option("--interleave", is_flag=True, help="Run a backward step after each entry."),
    click.option(
        "--leakage",
        default=0.3,
        show_default=True,
        help="How much of its concept an atom may miss. 0 folds no echoes.",
    ),
    click.option("--max-selected", default=10, show_default=True, help="At most 14."),
)
