"""Datasets, data frames and Python iterables, as batches of text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hf_unigram.base import arrow, frames
from hf_unigram.base.arrow import Batch, is_instance
from hf_unigram.base.columns import Column, arrow_leaves, arrow_texts, record_texts
from hf_unigram.base.errors import WrongTypeError, check_text_size, encode_text
from hf_unigram.corpus.readers import text

_ROW_COST = 16  # bytes, for a row's offsets
_DATASETS = ("Dataset", "IterableDataset")


def read_collection(part: Any, wanted: str | None, divisible: bool = False) -> Iterator[Batch]:
    if is_instance(part, "datasets", "Column") and is_instance(part.source, "datasets", "Dataset"):
        part, wanted = part.source, _inside(part, wanted)
    column = Column(wanted)
    if is_instance(part, "datasets", *_DATASETS):
        yield from _read_dataset(part, column, divisible)
    elif frames.is_frame(part):
        yield from read_frames([part], column, divisible)
    elif isinstance(part, Iterable):
        items = [part] if isinstance(part, Mapping) else part
        is_plain = isinstance(part, list | tuple) and set(map(type, part)) == {str}
        yield from _batches(items if is_plain else _texts_in(items, column), divisible)
    else:
        raise WrongTypeError(
            f"cannot read texts from {type(part).__name__}; pass an iterable of str"
        )
    column.check_found()


def read_frames(tables: Iterable[Any], column: Column, divisible: bool = False) -> Iterator[Batch]:
    row = 0
    for table in tables:
        for values in frames.column_parts(table, column):
            if arrow.is_arrow(values):
                for piece in arrow.slices(arrow_texts(values, column.path[1:]), text.BLOCK):
                    yield arrow.from_arrow(piece, row)
                    row += len(piece)
            else:
                yield from _batches(_texts_in_part(values, table, column), divisible)


def _inside(column: Any, wanted: str | None) -> str:
    """The name of a Dataset's column, or of the one that is wanted within its records."""
    name = str(column.column_name)
    is_plain = is_instance(column.source.features.get(name), "datasets", "Value")
    return name if is_plain or wanted in (None, name) else f"{name}.{wanted}"


def _read_dataset(dataset: Any, column: Column, divisible: bool) -> Iterator[Batch]:
    if dataset.features is None:  # a stream whose rows may not fit any one Arrow schema
        return _batches(_texts_in(dataset.with_format(None).iter(1_000), column), divisible)
    if is_instance(dataset, "datasets", "Dataset") and dataset.format["type"] == "custom":
        # A transform sees every column, and may make the text.
        return _batches(_texts_in(dataset.iter(1_000), column), divisible)
    # Records of mixed shapes are stored as JSON, which only Python's rows have decoded.
    features = dataset.features
    if "Json(" in str(features.get((column.wanted or "text").split(".")[0], features)):
        return _batches(_texts_in(dataset.with_format(None), column), divisible)
    dataset = dataset.select_columns(column.choose(arrow_leaves(features.arrow_schema))[0])
    # A Dataset's batches are views of its file, while a stream's are held in memory.
    rows = 20_000 if hasattr(dataset, "__len__") else 1_000
    return read_frames(dataset.with_format("arrow").iter(batch_size=rows), column)


def _texts_in(items: Iterable[Any], column: Column) -> Iterator[Any]:
    """The texts in texts, records, frames, and batches of any of these."""
    for item in items:
        if type(item) is str:
            yield item
        elif isinstance(item, Mapping) or hasattr(item, "_asdict"):
            record = item if isinstance(item, Mapping) else item._asdict()  # a named tuple
            column.look_in([record])
            yield from column.in_record(record)
        elif frames.is_frame(item):
            for values in frames.column_parts(item, column):
                yield from _texts_in_part(values, item, column)
        elif isinstance(item, tuple) and len(set(map(frames.is_frame, item))) > 1:
            raise WrongTypeError("these are frames with their names or keys; pass the frames alone")
        elif isinstance(item, Iterable) and not isinstance(item, str | bytes):
            yield from _texts_in(item, column)
        else:
            yield item


def _texts_in_part(values: Any, frame: Any, column: Column) -> Iterator[Any]:
    if arrow.is_arrow(values):
        for piece in arrow.slices(arrow_texts(values, column.path[1:]), text.BLOCK):
            yield from piece.to_pylist()
    elif frames.is_table(frame):
        for start in range(0, len(values), 1_000):
            yield from record_texts(values.iloc[start : start + 1_000].tolist(), column.path[1:])
    else:
        yield from _texts_in(values, column)


def _batches(texts: Iterable[Any], divisible: bool) -> Iterator[Batch]:
    """Groups of about a block's size."""
    group: list[Any] = []
    row = size = 0
    for item in texts:
        group.append(item)
        size += len(item) + _ROW_COST if isinstance(item, str) else _ROW_COST
        if size >= text.BLOCK:
            is_long = divisible and isinstance(item, str) and len(item) > text.BLOCK
            yield arrow.from_strings(group[:-1] if is_long else group, row)
            group, row, size = [], row + len(group), 0
            if is_long:
                yield from text.in_parts(_encoded(item, f"row {row - 1}"))
    yield arrow.from_strings(group, row)


def _encoded(long_text: str, where: str) -> Iterator[bytes]:
    """A block at a time, so that no whole copy is made."""
    check_text_size(len(long_text), where)
    for start in range(0, len(long_text), text.BLOCK):
        yield encode_text(long_text[start : start + text.BLOCK], where)
