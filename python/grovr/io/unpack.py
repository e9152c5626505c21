"""Unpacking a file, up to a limit: a few kilobytes can unpack to any size."""

import io
from typing import IO

import pyarrow as pa

from grovr.core.errors import LimitError
from grovr.io.reading import MAX_TEXT_BYTES

BLOCK_BYTES = 2**24


def read_whole(file: IO[bytes], compression: str | None = None) -> bytes:
    stream = pa.input_stream(file, compression=compression) if compression else file
    content = io.BytesIO()
    while block := stream.read(BLOCK_BYTES):
        check_bytes(content.tell() + len(block))
        content.write(block)
    return content.getvalue()


def check_bytes(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise LimitError(
            f"Unpacked, the file is larger than the limit of {MAX_TEXT_BYTES / 2**30:g} GiB. Save "
            "it as Parquet, from which only the columns in use are loaded."
        )
