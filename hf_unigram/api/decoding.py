"""What `encode` wrote, back to text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hf_unigram.base import arrow
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.finding import find_files
from hf_unigram.formats.token_arrays import read_indexed, read_npy
from hf_unigram.formats.token_lines import LineReader
from hf_unigram.model import UnigramModel

Texts = list[str | None]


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
            batches: Iterator[Texts] = (
                model.decode_batch(rows, skip_special_tokens=skip_special_tokens).to_pylist()
                for rows in _stored_ids(file, model)
            )
        else:
            batches = _decode_written(file, model, skip_special_tokens, spaced_pieces)
        for texts in batches:
            if as_json:
                texts = [json.dumps({"text": text}, ensure_ascii=False) for text in texts]
            yield "".join(f"{text or ''}\n" for text in texts).encode()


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
) -> Iterator[Texts]:
    reader, number = LineReader(model.vocabulary, spaced_pieces), 0
    decode = model.decoder(skip_special_tokens).decode
    for batch in sources.read(file, ReadOptions(format="text", sample_by="line")):
        texts: Texts = []
        for line in batch.texts.to_bytes():
            number += 1
            try:
                texts.append(decode(reader.parse(line)))
            except UnigramError as error:
                raise UnigramError(f"{file}: line {number}: {error}") from None
            except (ValueError, RecursionError):
                raise UnigramError(
                    f"{file}: line {number} is neither ids nor a JSON list; "
                    "for pieces with spaces between them, pass --spaced-pieces"
                ) from None
        yield texts
