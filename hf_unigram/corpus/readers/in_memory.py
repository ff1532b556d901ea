"""Datasets, Arrow and pandas data, and Python iterables, as batches of text."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch, is_instance
from hf_unigram.base.columns import choose_arrow_column, choose_column, kind_of
from hf_unigram.base.errors import WrongTypeError
from hf_unigram.corpus.readers import text

_ROW_COST = 16  # bytes, for a row's offsets
_DATASETS = ("Dataset", "IterableDataset")


def read_collection(part: Any, wanted: str | None) -> Iterator[Batch]:
    if is_instance(part, "datasets", *_DATASETS):
        return _read_dataset(part, wanted)
    if is_instance(part, "datasets", "Column") and is_instance(part.source, "datasets", "Dataset"):
        return _read_dataset(part.source, part.column_name)
    if is_instance(part, "pandas", "DataFrame"):
        import pyarrow as pa

        part = pa.Table.from_pandas(part, preserve_index=False)
    if _is_table(part) or arrow.is_arrow(part):
        return read_arrow([part], wanted)
    if not isinstance(part, Iterable):
        raise WrongTypeError(
            f"cannot read texts from {type(part).__name__}; pass an iterable of str"
        )
    return _read_items([part] if isinstance(part, Mapping) else part, wanted)


def read_arrow(tables: Iterable[Any], wanted: str | None) -> Iterator[Batch]:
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
    return read_arrow(dataset.with_format("arrow").iter(batch_size=rows), wanted)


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
