"""Everything that users hand us as a corpus, as batches of text."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import IO, Any

from hf_unigram import arrow
from hf_unigram.arrow import Batch, is_instance
from hf_unigram.corpus import text
from hf_unigram.corpus.columns import choose_arrow_column, choose_column, kind_of
from hf_unigram.corpus.files import File, check_split, find_files
from hf_unigram.errors import UnigramError, WrongTypeError, first_line
from hf_unigram.options import ReadOptions

_ROW_COST = 16  # bytes, for a row's offsets
_DATASETS = ("Dataset", "IterableDataset")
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
        parts.append(_stream_from_hub(options))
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


def read_lines(path: Any, encoding: str) -> list[str]:
    options = ReadOptions(format="text", encoding=encoding)
    batches = read_all(resolve(None, path, options), options)
    return [line.decode() for batch in batches for line in batch.texts.to_bytes()]


def read(part: Any, options: ReadOptions, *, divisible: bool = False) -> Iterator[Batch]:
    """If `divisible`, a very long text in a text file may come as several."""
    if isinstance(part, File):
        return _read_file(part, options, divisible)
    if is_instance(part, "datasets", *_DATASETS):
        return _read_dataset(part, options.column)
    if is_instance(part, "datasets", "Column") and is_instance(part.source, "datasets", "Dataset"):
        return _read_dataset(part.source, part.column_name)
    if is_instance(part, "pandas", "DataFrame"):
        import pyarrow as pa

        part = pa.Table.from_pandas(part, preserve_index=False)
    if _is_table(part) or arrow.is_arrow(part):
        return _read_arrow([part], options.column)
    if not isinstance(part, Iterable):
        raise WrongTypeError(
            f"cannot read texts from {type(part).__name__}; pass an iterable of str"
        )
    return _read_items([part] if isinstance(part, Mapping) else part, options.column)


def read_all(parts: list[Any], options: ReadOptions) -> Iterator[Batch]:
    for part in parts:
        for batch in read(part, options):
            batch.check_sizes()
            yield batch


def read_stream(
    stream: IO[bytes], form: str, options: ReadOptions, divisible: bool
) -> Iterator[Batch]:
    """The formats that are text underneath."""
    live = form == "text" and not divisible and stream is getattr(sys.stdin, "buffer", None)
    chunks = text.read_chunks(stream, options.encoding, eager=live)
    if form == "text":
        chunks = text.refuse_lookalikes(chunks) if options.format == "auto" else chunks
        return map(Batch, text.read_texts(chunks, options.sample_by, divisible=divisible))
    if form in ("csv", "tsv"):
        from hf_unigram.corpus.delimited import read_delimited

        return map(
            arrow.from_arrow, read_delimited(chunks, "," if form == "csv" else "\t", options)
        )
    from hf_unigram.corpus.json_records import read_json, read_json_lines

    return (read_json if form == "json" else read_json_lines)(chunks, options.column)


def _read_file(file: File, options: ReadOptions, divisible: bool) -> Iterator[Batch]:
    form = file.format(options)
    with file.open(seekable=form in ("parquet", "arrow")) as stream:
        if form in ("parquet", "arrow"):
            from hf_unigram.corpus.columnar import read_ipc, read_parquet

            tables = read_parquet(stream, options.column) if form == "parquet" else read_ipc(stream)
            yield from _read_arrow(tables, options.column)
        else:
            yield from read_stream(stream, form, options, divisible)


def _read_arrow(tables: Iterable[Any], wanted: str | None) -> Iterator[Batch]:
    row = 0
    for table in tables:
        texts = table[choose_arrow_column(table.schema, wanted)] if _is_table(table) else table
        for piece in arrow.slices(texts, text.BLOCK):
            yield arrow.from_arrow(piece, row)
            row += len(piece)


def yields_arrow(dataset: Any) -> bool:
    """Not so for a stream of Python rows with no features: one None would break its conversion."""
    return dataset.features is not None or dataset._ex_iterable.iter_arrow is not None


def _read_dataset(dataset: Any, wanted: str | None) -> Iterator[Batch]:
    if not yields_arrow(dataset):
        return _read_items(dataset.with_format(None), wanted)
    if dataset.features is not None:
        wanted = choose_arrow_column(dataset.features.arrow_schema, wanted)
        dataset = dataset.select_columns(wanted)
    # A Dataset's batches are views of its file, while a stream's are held in memory.
    rows = 20_000 if hasattr(dataset, "__len__") else 1_000
    return _read_arrow(dataset.with_format("arrow").iter(batch_size=rows), wanted)


def _read_items(items: Iterable[Any], wanted: str | None) -> Iterator[Batch]:
    """Texts, batches of them, or records, in groups of about a block's size."""
    group: list[Any] = []
    row = size = 0
    for item in items:
        # A batch is unpacked at once, since its maker may refill the same list.
        if type(item) is str:
            group.append(item)
            size += len(item) + _ROW_COST
        else:
            found = list(_texts_in(item, wanted))
            group += found
            size += sum(len(one) + _ROW_COST for one in found if isinstance(one, str))
        if size >= text.BLOCK:
            yield arrow.from_strings(group, row)
            group, row, size = [], row + len(group), 0
    yield arrow.from_strings(group, row)


def _texts_in(item: Any, wanted: str | None) -> Iterable[Any]:
    if _is_table(item):
        item = item[choose_arrow_column(item.schema, wanted)]
    if isinstance(item, Mapping):
        item = item[choose_column({key: _kind(value) for key, value in item.items()}, wanted)]
    if arrow.is_arrow(item):
        return list(item.to_pylist())
    return item if isinstance(item, Iterable) and not isinstance(item, str | bytes) else [item]


def _kind(value: Any) -> bool | None:
    """Of a record's value, or of a batch's column."""
    first = value[0] if isinstance(value, list | tuple) and value else value
    return first is None or kind_of(first)


def _is_table(value: object) -> bool:
    return is_instance(value, "pyarrow", "Table", "RecordBatch")


def _is_paths(data: Any) -> bool:
    first = data[0] if isinstance(data, list | tuple) and data else data
    return isinstance(first, os.PathLike)


def _stream_from_hub(options: ReadOptions) -> Any:
    from datasets import load_dataset

    try:
        return load_dataset(
            options.dataset, options.dataset_config, split=options.split, streaming=True
        )
    except (OSError, ValueError) as error:
        raise UnigramError(
            f"cannot stream the dataset {options.dataset}: {first_line(error)}; "
            "check --dataset, --dataset-config and --split"
        ) from None
