"""The columns that travel with each text, read in step with it."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch, is_text_type
from hf_unigram.base.columns import choose_column
from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.readers.stored_column import read_column

_NOT_IN_STEP = "to keep columns, the text must be a plain column with one text in each row"


class KeptColumns:
    """Parquet and Arrow columns keep their types. JSON's are inferred, and CSV's are text."""

    def __init__(self, names: Sequence[str], options: ReadOptions) -> None:
        self._names, self._options = names, options
        self._types: dict[str, pa.DataType] = {}  # the first rows settle them for all files

    def beside(self, part: Any, batches: Iterator[Batch]) -> Iterator[tuple[Batch, pa.Table]]:
        """Each of the part's batches, with its rows of the kept columns."""
        is_file = isinstance(part, File) and part.location != STDIN
        if not is_file or part.format(self._options) in ("text", "json", "fasta", "smi"):
            raise UnigramError("keep_columns needs Parquet, Arrow, JSON Lines or CSV files")
        unequal = UnigramError(f"{part}: {_NOT_IN_STEP}")
        readers = {name: self._typed(part, name) for name in self._names}
        held: dict[str, list[pa.Array]] = {name: [] for name in self._names}
        for batch in filter(len, batches):
            taken = {}
            for name, arrays in held.items():
                while sum(map(len, arrays)) < len(batch):
                    if (more := next(readers[name], None)) is None:
                        raise unequal
                    arrays.append(more)
                column = pa.chunked_array(arrays)
                taken[name], arrays[:] = column[: len(batch)], column[len(batch) :].chunks
            yield batch, pa.table(taken)
        if any(len(array) for name in held for array in (*held[name], next(readers[name], ()))):
            raise unequal

    def _typed(self, file: File, name: str) -> Iterator[pa.Array]:
        try:
            for array in filter(len, self._read(file, name)):
                array = array.dictionary_decode() if hasattr(array, "dictionary") else array
                own = pa.string() if array.type in (pa.null(), pa.large_string()) else array.type
                wanted = self._types.setdefault(name, own)
                if array.type != pa.null() and _common_type(own, wanted) != wanted:
                    raise TypeError(f"it was {wanted}, and is now {own}")
                yield array.cast(wanted)
        except (pa.ArrowException, TypeError, OverflowError) as error:
            raise UnigramError(
                f"{file}: the column {name!r} has no single type ({first_line(error)}); give it one"
            ) from None

    def _read(self, file: File, name: str) -> Iterator[pa.Array]:
        form = file.format(self._options)
        if form in ("parquet", "arrow"):
            with file.open(seekable=True) as stream:
                for schema, values in read_column(stream, form, name):
                    self._text_column({field.name: is_text_type(field.type) for field in schema})
                    yield values
        elif form == "jsonl":
            yield from self._read_json_lines(file, name)
        else:
            for batch in sources.read(file, dataclasses.replace(self._options, column=name)):
                yield arrow.to_strings(*batch.texts.pack(), batch.nulls)

    def _read_json_lines(self, file: File, name: str) -> Iterator[pa.Array]:
        as_lines = dataclasses.replace(self._options, format="text", sample_by="line", column=None)
        text = None
        for batch in sources.read(file, as_lines):
            try:
                records = [json.loads(line) for line in batch.texts.to_bytes() if line.strip()]
                values = [record.get(name) for record in records]
            except (ValueError, AttributeError):
                raise UnigramError(f"{file}: to keep columns, give a JSON object a line") from None
            if records and name not in self._types and all(name not in row for row in records):
                raise UnigramError(f"{file} has no column {name!r}; check keep_columns")
            if records and text is None:
                texts = {key for row in records for key in row if isinstance(row[key], str)}
                text = self._text_column(dict.fromkeys(texts, True))
            if any(isinstance(row.get(text), list) for row in records):
                raise UnigramError(f"{file}: {_NOT_IN_STEP}")
            yield pa.array(values)

    def _text_column(self, holds_text: dict[str, bool]) -> str:
        """Each string of a list is a text of its own, which would put the rows out of step."""
        try:
            return choose_column(holds_text, self._options.column)
        except UnigramError:
            raise UnigramError(_NOT_IN_STEP) from None


def _common_type(*kinds: pa.DataType) -> pa.DataType:
    schemas = [pa.schema({"column": kind}) for kind in kinds]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
