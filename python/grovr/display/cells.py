"""A spreadsheet's cell that holds text, and never a formula, a link or a number."""

from typing import Any

from grovr.core.errors import LimitError

MOST_LETTERS = 32_767


def write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> None:
    if len(text) > MOST_LETTERS:
        raise LimitError(
            f"Row {row + 1} has a text of {len(text):,} characters, and a cell holds "
            f"{MOST_LETTERS:,}. Write a .csv or .parquet file."
        )
    if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter takes it for its own XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], *style)
    else:
        sheet.write_string(row, column, text, *style)
