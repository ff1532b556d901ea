"""Files of text to files of tokens and back, a batch at a time."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch
from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.errors import MAX_NBEST, UnigramError
from hf_unigram.base.options import ReadOptions, check_number
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.readers.finding import find_files
from hf_unigram.model import UnigramModel
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Encoded, Request, encode


def read_texts(files: Any, options: ReadOptions) -> Iterator[Batch]:
    """With no files and no dataset, standard input."""
    return sources.read_all(
        sources.resolve(None, files or (None if options.dataset else STDIN), options), options
    )


def encode_batches(model: Bundle, batches: Iterable[Batch], request: Request) -> Iterator[Encoded]:
    row = 0
    for batch in batches:
        yield encode(model.encoder, batch, request, row)
        row += len(batch)


def token_lines(model: UnigramModel, encoded: Iterable[Encoded], pieces: bool) -> Iterator[bytes]:
    """Ids with spaces between them, or JSON lists of pieces. A null row is an empty line."""
    opening, comma, closing = ("[", ", ", "]\n") if pieces else ("", " ", "\n")
    names = (
        map(json.encoder.encode_basestring, model.pieces) if pieces else map(str, range(len(model)))
    )
    table = Ragged.from_strings([*(comma + name for name in names), opening, closing])
    for tokens in (batch.ids for batch in encoded):
        framed = tokens.framed([len(model)], [len(model) + 1])
        items = table[framed.data]
        items.starts[framed.offsets[:-1][tokens.lengths > 0] + 1] += len(comma)
        yield items.pack()[0].tobytes()


def nbest_lines(model: UnigramModel, batches: Iterable[Batch], n: int) -> Iterator[bytes]:
    check_number("nbest", n, 1, MAX_NBEST)
    for batch in batches:
        for text in batch.texts.to_bytes():
            best = [
                {"pieces": pieces, "score": score}
                for pieces, score in model.nbest(text.decode(), n)
            ]
            yield json.dumps(best, ensure_ascii=False).encode() + b"\n"


def write_parquet(
    model: UnigramModel, encoded: Iterable[Encoded], path: StrPath, pieces: bool
) -> None:
    """A column `input_ids` and, if asked, a column `pieces`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    names = arrow.to_strings(*Ragged.from_strings(model.pieces).pack())
    schema = pa.schema(
        [("input_ids", pa.list_(pa.int32()))] + [("pieces", pa.list_(names.type))] * pieces
    )
    with staged_file(path) as staged, pq.ParquetWriter(staged, schema) as writer:
        for ids in map(Encoded.to_arrow, encoded):
            columns = [ids]
            if pieces:
                columns.append(
                    pa.ListArray.from_arrays(
                        ids.offsets, names.take(ids.values), mask=ids.is_null()
                    )
                )
            writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))


def decoded_lines(model: UnigramModel, files: Any, skip_special_tokens: bool) -> Iterator[bytes]:
    for file in find_files(files or STDIN, ReadOptions()):
        is_parquet = file.format(ReadOptions()) == "parquet"
        for rows in _stored_ids(file) if is_parquet else _written_ids(file, model):
            texts = model.decode_batch(rows, skip_special_tokens=skip_special_tokens)
            yield "".join(
                f"{text or ''}\n" for text in (texts.to_pylist() if is_parquet else texts)
            ).encode()


def _stored_ids(file: File) -> Iterator[Any]:
    from hf_unigram.corpus.readers.columnar import open_parquet

    with file.open(seekable=True) as stream, open_parquet(stream) as parquet:
        if "input_ids" not in parquet.schema_arrow.names:
            raise UnigramError("there is no column input_ids; give a file that encode wrote")
        yield from (rows[0] for rows in parquet.iter_batches(4096, columns=["input_ids"]))


def _written_ids(file: File, model: UnigramModel) -> Iterator[list[list[int]]]:
    number = 0
    for batch in sources.read(file, ReadOptions(format="text")):
        rows = []
        for line in batch.texts.to_bytes():
            number += 1
            try:
                rows.append(_parse_ids(line, model))
            except (ValueError, KeyError, TypeError):
                raise UnigramError(
                    f"{file}: line {number} is neither ids nor a JSON list of this tokenizer's "
                    "pieces; give what encode wrote"
                ) from None
        yield rows


def _parse_ids(line: bytes, model: UnigramModel) -> list[int]:
    if not line.lstrip().startswith(b"["):
        return list(map(int, line.replace(b",", b" ").split()))
    ids = model.vocabulary.ids
    return [ids[item] if isinstance(item, str) else item for item in json.loads(line)]
