"""`grovr represent`: from images, tiles and text to candidates, labels and a rule."""

from typing import Any

import click

from grovr.cli.options import COMMA_LIST, Emit, Read, emits_table, reads_tables
from grovr.cli.represent_options import (
    DEVICE,
    EMBEDDING_COLUMNS,
    FILE,
    JOIN,
    LABELLING,
    MODEL,
    OBSERVATIONS,
    SEARCH,
    TEXT_TABLE,
    TILE_FORMAT,
)
from grovr.cli.study import JSON, OVERWRITE, load_inputs, show, study_options
from grovr.core.files import refuse_to_overwrite, to_json

MIN_ACTIVE = click.option(
    "--min-active",
    default=5,
    show_default=True,
    help="Keep atoms active in this many observations.",
)
AS_JSON = click.option("--json", "as_json", is_flag=True, help="Print only JSON.")


@click.group()
def represent() -> None:
    """Find effect modifiers in images, satellite tiles and text. Needs the represent extra.

    `study` runs the whole chain, and the other commands are its steps.

    \b
    Example:
      grovr represent study trial.csv --key site --images photos --model models/siglip \\
        --treatment w --outcomes income --covariates age,sex --out results
    """


@represent.command()
@OBSERVATIONS
@TEXT_TABLE
@MODEL
@click.option("--batch-size", default=32, show_default=True)
@reads_tables
@emits_table
def embed(batch_size: int, read: Read, emit: Emit, **given: Any) -> None:
    """Put images, tiles or texts through a frozen model.

    \b
    Example:
      grovr represent embed --images photos --model models/siglip --out embeddings.parquet
    """
    import pandas as pd

    from grovr.commands.functions import open_model
    from grovr.commands.represent import open_observations
    from grovr.io.write import table_format
    from grovr.represent.embedding import embed_batches, write_parquet

    observations, model = open_observations(given, read), open_model(given)
    if observations is None or model is None:
        raise click.UsageError("Give --images, --tiles or --texts, and --model or --function.")
    options = {name: given[name] for name in ("pooling", "layer", "device")}
    batches = embed_batches(observations, model, batch_size=batch_size, **options)
    if emit.out and table_format(emit.out) == ".parquet" and not emit.as_json:
        click.echo(f"Wrote {write_parquet(batches, emit.out):,} rows to {emit.out}", err=True)
    else:
        emit(pd.concat(batches), private=True)


@represent.command()
@click.argument("tiles", type=click.Path(exists=True, file_okay=False))
@TILE_FORMAT
@JOIN
@reads_tables
@emits_table
def indices(read: Read, emit: Emit, **given: Any) -> None:
    """Summarise NDVI, NDWI, MNDWI, NDBI, EVI and BSI for each GeoTIFF in a folder.

    \b
    Example:
      grovr represent indices tiles --sensor landsat8 --out indices.csv
    """
    from grovr.commands.represent import join_rows, open_tiles
    from grovr.represent.spectral import spectral_indices

    emit(join_rows(spectral_indices(open_tiles(given)), given, read), private=True)


@represent.command()
@click.argument("pool", type=FILE)
@EMBEDDING_COLUMNS
@click.option("--atoms", default=1024, show_default=True, help="The size of the dictionary.")
@click.option("--k", default=25, show_default=True, help="Atoms active in one observation.")
@click.option("--steps", type=int, help="[default: five passes, and at least 2000]")
@click.option("--batch-size", default=256, show_default=True)
@click.option("--learning-rate", type=float, help="[default: 0.04 / sqrt(dimensions)]")
@click.option(
    "--standardise/--no-standardise", default=None, help="Scale each column, or all alike."
)
@click.option("--whiten/--no-whiten", default=True, help="Even out the strongest directions.")
@click.option("--refit/--no-refit", default=True, help="Least-squares codes, or the encoder's own.")
@click.option("--seed", default=1, show_default=True)
@DEVICE
@click.option("--out", required=True, type=click.Path(dir_okay=False), help="The .npz to write.")
@AS_JSON
@reads_tables
def train(pool: str, out: str, as_json: bool, read: Read, **given: Any) -> None:
    """Train a TopK sparse autoencoder on a pool of embeddings: Parquet, CSV, .npy or sparse .npz.

    \b
    Example:
      grovr represent train pool.parquet --atoms 1024 --k 25 --out dictionary.npz
    """
    from grovr.commands.represent import open_embeddings
    from grovr.represent.training import train_sae

    refuse_to_overwrite(out, pool)
    options = {name: given[name] for name in given if name not in ("id_column", "columns")}
    dictionary = train_sae(open_embeddings(pool, given, read), **options)
    dictionary.save(out)
    click.echo(to_json(dictionary.to_dict()) if as_json else repr(dictionary))


@represent.command()
@click.argument("dictionary", type=FILE)
@click.argument("embeddings", type=FILE)
@EMBEDDING_COLUMNS
@MIN_ACTIVE
@click.option("--atoms", type=COMMA_LIST, help="Just these atoms, however rarely active.")
@JOIN
@click.option("--device", help="Such as cuda.  [default: the CPU, without torch]")
@click.option("--out", type=click.Path(dir_okay=False), help="A table, or a sparse .npz.")
@AS_JSON
@reads_tables
def encode(
    dictionary: str, embeddings: str, out: str | None, as_json: bool, read: Read, **given: Any
) -> None:
    """Turn embeddings into sparse codes, for `grovr nexis` or `grovr apply`.

    \b
    Example:
      grovr represent encode dictionary.npz embeddings.parquet --out codes.npz
    """
    from grovr.commands.represent import encode_file

    if out is not None:
        refuse_to_overwrite(out, dictionary, embeddings)
    sparse = out if out and out.lower().endswith(".npz") else None
    if sparse and (given["join"] or as_json):
        raise click.UsageError("--join and --json need a table: end --out in .csv or .parquet.")
    note, table = encode_file(dictionary, embeddings, sparse, given, read)
    click.echo(note, err=True)
    if table is not None:
        Emit(out, as_json)(table, private=True)


@represent.command()
@click.argument("dictionary", type=FILE)
@click.argument("embeddings", type=FILE)
@EMBEDDING_COLUMNS
@click.option("--atoms", type=COMMA_LIST, required=True, help="Such as atom_12,atom_407.")
@OBSERVATIONS
@TEXT_TABLE
@click.option("--shown", default=12, show_default=True, help="Examples at each extreme.")
@LABELLING
@click.option("--out", required=True, type=click.Path(file_okay=False), help="A folder for them.")
@AS_JSON
@reads_tables
def interpret(
    dictionary: str, embeddings: str, out: str, as_json: bool, read: Read, **given: Any
) -> None:
    """Write each atom's most and least activating observations, and label them if asked.

    \b
    Example:
      grovr represent interpret dictionary.npz embeddings.parquet --atoms atom_12 \\
        --images photos --out sheets
    """
    from grovr.commands.represent import interpret_atoms

    found = []
    for path, label, error in interpret_atoms(dictionary, embeddings, out, given, read):
        found.append({"atom": path.stem, "file": str(path), "label": label and label.to_dict()})
        if error:
            click.echo(f"Error: {error}", err=True)
        if not as_json:
            click.echo(f"{path}: {label}. {label.description}" if label else path)
    if as_json:
        click.echo(to_json(found))
    if given["label_url"] and not all(entry["label"] for entry in found):
        click.get_current_context().exit(1)


@represent.command()
@click.argument("data")
@click.option("--key", metavar="COL", help="Each row's observation: an id, or a file's name.")
@OBSERVATIONS
@MODEL
@click.option("--embeddings", type=FILE, help="Precomputed embeddings, in place of a model.")
@EMBEDDING_COLUMNS
@click.option("--dictionary", type=FILE, help="A trained dictionary.")
@click.option("--pool", type=FILE, help="Embeddings to train one on.  [default: the study's own]")
@click.option("--atoms", type=int, help="Its size.  [default: up to 1024, by the pool's]")
@click.option("--k", type=int, help="Atoms active in one observation.  [default: up to 25]")
@click.option("--words/--no-words", default=True, help="Texts' words and phrases as candidates.")
@click.option("--other-seeds", default=2, show_default=True, help="More dictionaries, as a check.")
@MIN_ACTIVE
@SEARCH
@LABELLING
@click.option("--coordinates", type=COMMA_LIST, metavar="LON,LAT", help="Columns for the maps.")
@click.option(
    "--publish",
    type=COMMA_LIST,
    metavar="examples,sites",
    help="Put contact sheets or texts, or exact places, in the report that is passed on.",
)
@study_options
@click.option("--out", required=True, metavar="DIR", help="The folder to write or resume in.")
@OVERWRITE
@JSON
@reads_tables
def study(options: dict[str, Any], as_json: bool, read: Read, **given: Any) -> None:
    """Run the chain: observations → codes → NEXIS → labels → a rule → the report.

    \b
    Examples:
      grovr represent study trial.csv --text answer --treatment w --outcomes income \\
        --covariates age,sex --out results
      grovr represent study trial.csv --key site --tiles tiles --sensor landsat8 \\
        --embeddings sites.parquet --pool country.parquet --coordinates lon,lat \\
        --treatment w --outcomes income --covariates age,sex --out results
    """
    from grovr.commands.represent import run_study_chain

    # With text alone, the chain finds a covariate of its own.
    stand_in = {"covariates": [options.get("treatment") or given["text"]]} if given["text"] else {}
    table, spec = load_inputs(given["data"], stand_in | options, read)
    settings = spec.to_dict() | {"covariates": options.get("covariates")}
    finished = run_study_chain(table, settings, options.get("reading", {}), given, read)
    show(finished, given["out"], as_json)
