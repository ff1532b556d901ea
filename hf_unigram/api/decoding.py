"""What `encode` wrote, back to text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base import arrow
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.finding import find_files
from hf_unigram.formats.token_arrays import read_indexed, read_npy
from hf_unigram.formats.token_lines import LineReader, parse_plain_ids
from hf_unigram.model import UnigramModel


def decode_lines(
    model: UnigramModel,
    files: Any,
    *,
    skip_special_tokens: bool,
    spaced_pieces: bool,
    as_json: bool,
) -> Iterator[bytes]:
    """A text a line or, `as_json`, a JSON object a line."""
    found = find_files(files, ReadOptions())
    indexes = {Path(file.location).with_suffix(".idx") for file in found if file.suffix == ".bin"}
    for file in (file for file in found if Path(file.location) not in indexes):
        if file.suffix in (".bin", ".npy") or file.format(ReadOptions()) in ("parquet", "arrow"):
            decoded = map(model.decoder(skip_special_tokens).decode_arrow, _stored_ids(file, model))
            batches: Iterator[arrow.Batch] = map(arrow.from_arrow, decoded)
        else:
            batches = map(
                arrow.Batch, _decode_written(file, model, skip_special_tokens, spaced_pieces)
            )
        yield from map(_json_lines if as_json else _plain_lines, batches)


def _plain_lines(batch: arrow.Batch) -> bytes:
    return batch.texts.framed((), b"\n").data.tobytes()


def _json_lines(batch: arrow.Batch) -> bytes:
    texts = arrow.with_nulls(batch.texts.to_strings(), batch.nulls)
    return "".join(json.dumps({"text": text}, ensure_ascii=False) + "\n" for text in texts).encode()


def _stored_ids(file: File, model: UnigramModel) -> Iterator[Any]:
    """Arrow list arrays."""
    if file.suffix not in (".bin", ".npy"):
        from hf_unigram.corpus.readers.stored_column import read_column

        with file.open(seekable=True) as stream:
            form = file.format(ReadOptions())
            yield from (ids for _, ids in read_column(stream, form, "input_ids"))
        return
    path = Path(file.location)
    if file.compression or not path.is_file():
        raise UnigramError(f"{file} must be a local file, and not compressed")
    eos = model.vocabulary.ids.get(model.config.get("eos_token", ""))
    for ids in read_indexed(path) if file.suffix == ".bin" else read_npy(path, eos):
        yield arrow.to_lists(ids.data.astype(np.int64), ids.offsets)


def _decode_written(
    file: File, model: UnigramModel, skip_special_tokens: bool, spaced_pieces: bool
) -> Iterator[Ragged]:
    reader, number = LineReader(model.vocabulary, spaced_pieces), 0
    decoder = model.decoder(skip_special_tokens)
    for batch in sources.read(file, ReadOptions(format="text", sample_by="line")):
        ids = None if spaced_pieces else parse_plain_ids(batch.texts)
        if ids is not None and (joined := decoder.join(ids)) is not None:
            number += len(joined)
            yield joined
            continue
        texts = []
        for line in batch.texts.to_bytes():
            number += 1
            try:
                texts.append(decoder.decode(reader.parse(line)))
            except UnigramError as error:
                raise UnigramError(f"{file}: line {number}: {error}") from None
            except (ValueError, RecursionError):
                raise UnigramError(
                    f"{file}: line {number} is neither ids nor a JSON list; "
                    "for pieces with spaces between them, pass --spaced-pieces"
                ) from None
        yield Ragged.from_strings(texts)
