"""One column of a Parquet or Arrow file, of any type, as it is stored."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from hf_unigram.base.errors import UnigramError
from hf_unigram.corpus.readers.columnar import open_parquet

_ROWS = 1024


def read_column(stream: IO[bytes], form: str, name: str) -> Iterator[tuple[pa.Schema, pa.Array]]:
    """Some rows at a time, each with the schema of the whole file."""
    if form == "parquet":
        with open_parquet(stream) as file:
            schema = _having(name, file.schema_arrow)
            for rows in file.iter_batches(_ROWS, columns=[name], use_threads=False):
                yield schema, rows[name]
        return
    # Arrow's file form is its stream form, between a mark and an index.
    if stream.read(8)[:6] != b"ARROW1":
        stream.seek(0)
    for rows in pa.ipc.open_stream(stream):
        yield _having(name, rows.schema), rows[name]


def _having(name: str, schema: pa.Schema) -> pa.Schema:
    if schema.names.count(name) != 1:
        raise UnigramError(f"there is no column {name!r} among {', '.join(schema.names)[:200]}")
    return schema
