"""Everything that users hand us as a corpus, as batches of text."""

import os
import sys
from collections.abc import Iterator
from typing import IO, Any

from hf_unigram.base.arrow import Batch, is_instance
from hf_unigram.base.columns import Column
from hf_unigram.base.errors import UnigramError, WrongTypeError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import sequences, text
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.finding import find_files
from hf_unigram.corpus.readers.hub_dataset import HubDataset
from hf_unigram.corpus.readers.in_memory import read_collection
from hf_unigram.corpus.readers.listing import check_split

_DATASET_DICTS = ("DatasetDict", "IterableDatasetDict")


def resolve(data: Any, files: Any, options: ReadOptions) -> list[Any]:
    """The parts of a corpus: Files, and collections in memory. Nothing is read yet."""
    if isinstance(data, str | bytes):
        raise WrongTypeError(
            "a single string is not a corpus; pass files=... for a path, or a list of texts"
        )
    parts: list[Any] = [] if files is None else list(find_files(files, options))
    if _is_paths(data):
        parts += find_files(data, options)
    elif is_instance(data, "datasets", *_DATASET_DICTS):
        check_split(options.split, data)
        parts.append(data[options.split])
    elif data is not None:
        parts.append(data)
    if options.dataset:
        parts.append(HubDataset(options))
    if not parts:
        raise UnigramError("there is nothing to read; give files, texts or a dataset")
    return parts


class Locations(list[str]):
    """Paths, where a plain list of strings would be taken for texts."""


def resolve_named(source: Any, options: ReadOptions) -> list[Any]:
    """One value of a mapping of sources, where a string is a path."""
    if isinstance(source, str | Locations):
        return resolve(None, source, options)
    return resolve(source, None, options)


def read_lines(path: Any, encoding: str, *, as_one: bool = False) -> list[str]:
    options = ReadOptions(
        format="text", encoding=encoding, sample_by="document" if as_one else "line"
    )
    batches = read_all(resolve(None, path, options), options)
    return [line for batch in batches for line in batch.texts.to_strings()]


def read(part: Any, options: ReadOptions, *, divisible: bool = False) -> Iterator[Batch]:
    """If `divisible`, a very long text in a text file may come as several."""
    if isinstance(part, File):
        return _read_file(part, part.settle(options), divisible)
    if isinstance(part, HubDataset):
        return part.read()
    return read_collection(part, options.column, divisible)


def read_all(parts: list[Any], options: ReadOptions) -> Iterator[Batch]:
    for part in parts:
        for batch in read(part, options):
            batch.check_sizes()
            yield batch


def read_blocks(part: Any, options: ReadOptions) -> Iterator[Batch]:
    """Batches that are small enough to count, whatever the source's own were."""
    row = 0
    for batch in read(part, options, divisible=True):
        batch.check_sizes(row)
        row += len(batch)
        yield from text.in_blocks(batch)


def read_stream(
    stream: IO[bytes], form: str, options: ReadOptions, divisible: bool
) -> Iterator[Batch]:
    """The formats that are text underneath."""
    live = form == "text" and not divisible and stream is getattr(sys.stdin, "buffer", None)
    chunks = text.read_chunks(stream, options, eager=live)
    if form == "text":
        chunks = text.refuse_lookalikes(chunks) if options.format == "auto" else chunks
        return map(Batch, text.read_texts(chunks, options.sample_by, divisible=divisible))
    if form in sequences.READERS:
        return sequences.READERS[form](chunks, options.reading_budget)
    if form in ("csv", "tsv"):
        from hf_unigram.corpus.readers.delimited import read_delimited

        return read_delimited(chunks, "," if form == "csv" else "\t", options)
    from hf_unigram.corpus.readers.json_records import read_json

    return read_json(chunks, form, Column(options.column), options.reading_budget)


def _read_file(file: File, options: ReadOptions, divisible: bool) -> Iterator[Batch]:
    form = file.format(options)
    with file.open(seekable=form == "parquet") as stream:
        if form in ("parquet", "arrow"):
            from hf_unigram.corpus.readers.columnar import read_ipc, read_parquet

            column, budget = Column(options.column), options.reading_budget
            if form == "parquet":
                yield from read_parquet(stream, column, budget)
            else:
                yield from read_ipc(stream, file.size is not None, column, budget)
        else:
            yield from read_stream(stream, form, options, divisible)


def _is_paths(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, os.PathLike)
