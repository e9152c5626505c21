"""Writing a table as an Excel sheet, in which text is never a formula, a link or a number."""

import datetime
import math
from pathlib import Path

import pyarrow as pa

from grovr.core.errors import LimitError
from grovr.display.cells import write_text

MOST_ROWS, MOST_COLUMNS = 1_048_575, 16_384
# Excel keeps 15 digits of a whole number, and counts days wrongly before this one.
LONGEST_WHOLE, FIRST_DAY = 10**15, datetime.datetime(1900, 3, 1)


def is_moment(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def write_sheet(table: pa.Table, path: Path) -> None:
    """`table` holds numbers, booleans, dates and text. Dates are written in UTC."""
    from xlsxwriter import Workbook

    if table.num_rows > MOST_ROWS or table.num_columns > MOST_COLUMNS:
        raise LimitError(
            f"The table has {table.num_rows:,} rows and {table.num_columns:,} columns, and a sheet "
            f"holds {MOST_ROWS:,} and {MOST_COLUMNS:,}. Write a .csv or .parquet file."
        )
    columns = [c.cast(pa.timestamp("us"), safe=False) if is_moment(c.type) else c for c in table]
    with Workbook(path, {"constant_memory": True}) as book:
        sheet, bold = book.add_worksheet(), book.add_format({"bold": True})
        day, time = (book.add_format({"num_format": f"yyyy-mm-dd{t}"}) for t in ("", " hh:mm:ss"))
        sheet.freeze_panes(1, 0)
        for place, (name, column) in enumerate(zip(table.column_names, columns, strict=True)):
            sheet.set_column(
                place, place, min(40, max(len(name) + 2, 19 * is_moment(column.type), 10))
            )
            write_text(sheet, 0, place, name, bold)
        row = 0
        for batch in pa.table(columns, table.column_names).to_batches(10_000):
            for cells in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                row += 1
                for place, cell in enumerate(cells):
                    if isinstance(cell, bool):
                        sheet.write_boolean(row, place, cell)
                    elif _is_number(cell):
                        sheet.write_number(row, place, cell)
                    elif isinstance(cell, datetime.datetime) and cell >= FIRST_DAY:
                        midnight = cell.time() == datetime.time()
                        sheet.write_datetime(row, place, cell, day if midnight else time)
                    elif cell is not None and cell == cell:
                        write_text(sheet, row, place, str(cell))


def _is_number(cell: object) -> bool:
    if isinstance(cell, int):
        return abs(cell) < LONGEST_WHOLE
    return isinstance(cell, float) and math.isfinite(cell)
