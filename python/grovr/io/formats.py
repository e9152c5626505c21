"""Parquet and Feather files, and the reader for each ending."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from grovr.io.layout import Choose, numbered
from grovr.io.rds import read_rds
from grovr.io.reading import Reading, check_size
from grovr.io.readstat import KINDS, read_statistical
from grovr.io.workbook import read_excel

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def read_parquet(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = choose(file.schema_arrow.names)
        check_size(file.metadata.num_rows, len(names))
        return _arrow_frame(file.read(names))


def read_feather(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    import pyarrow.dataset
    import pyarrow.feather

    with path.open("rb") as file:
        source = pa.ipc.open_file(file)
        names = choose(source.schema.names)
    check_size(pyarrow.dataset.dataset(path, format="ipc").count_rows(), len(names))
    return _arrow_frame(pyarrow.feather.read_table(path, names, memory_map=False))


def _arrow_frame(table: pa.Table) -> pd.DataFrame:
    """Columns keep their Arrow types until they are used, so that a copy is exact."""
    columns = [
        column.to_pandas() if column.type in TEXT_TYPES else pd.arrays.ArrowExtensionArray(column)
        for column in table.columns
    ]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)
    # pandas stores an unnamed index under this name. It is the same as R's row names.
    if "__index_level_0__" in frame:
        frame.insert(0, "", frame.pop("__index_level_0__"))
    return numbered(frame)


READERS = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".feather", ".arrow"], read_feather),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_excel),
    **dict.fromkeys(KINDS, read_statistical),
    ".rds": read_rds,
}
