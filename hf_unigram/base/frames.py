"""The text column of a data frame: Arrow, pandas, Polars, Dask or any other."""

from collections.abc import Iterator, Mapping
from typing import Any

from hf_unigram.base.arrow import is_arrow, is_instance, is_list_type
from hf_unigram.base.columns import Column, record_leaves
from hf_unigram.base.errors import UnigramError, WrongTypeError

# For frames that do not export Arrow's stream: Spark's, and then those of cuDF, Modin and others.
_CONVERTERS = ("toArrow", "to_arrow", "to_pandas", "_to_pandas")


def is_frame(value: object) -> bool:
    """A frame or one column of it. Iterating a frame would give its column names."""
    marks = ("columns", "__dataframe__", "__arrow_c_stream__")
    return is_arrow(value) or any(hasattr(type(value), mark) for mark in marks)


def is_table(value: object) -> bool:
    """A frame or a dict of columns, and not just one column."""
    return isinstance(value, Mapping) or (is_frame(value) and not _is_series(value))


def column_parts(frame: Any, column: Column) -> Iterator[Any]:
    """The outermost column on the path to the text, as Arrow arrays or pandas Series."""
    if is_instance(frame, "pyarrow", "Table", "RecordBatch"):
        yield column.in_table(frame)
    elif is_instance(frame, "pandas", "DataFrame"):
        yield _arrow_if_backed(_pandas_column(frame, column))
    elif is_instance(frame, "pandas", "Series") or is_arrow(frame):
        yield _lone_column(_arrow_if_backed(frame), column)
    else:
        for part in _converted(frame):
            yield from column_parts(part, column)


def obvious_column(table: Any) -> Any:
    """For calls that take no `column`, and give one result for each row."""
    column = Column(None)
    try:
        if isinstance(table, Mapping):
            return table[column.choose(record_leaves(table))[0]]
        parts = list(column_parts(table, column))
    except UnigramError:
        raise WrongTypeError(
            f"it is not clear which column of this {type(table).__name__} is the text; "
            "pass that column, as in table['text']"
        ) from None
    if len(parts) == 1:
        return parts[0]
    return [text for part in parts for text in (part.to_pylist() if is_arrow(part) else part)]


def _is_series(value: object) -> bool:
    return is_arrow(value) or hasattr(type(value), "dtype")


def _converted(frame: Any) -> Any:
    """Any other frame as Arrow or pandas data, a part at a time where it is lazy."""
    import pyarrow as pa

    if hasattr(type(frame), "partitions"):  # Dask
        return (partition.compute() for partition in frame.partitions)
    if is_instance(frame, "polars", "LazyFrame"):
        return frame.collect_batches()
    if hasattr(type(frame), "__arrow_c_stream__"):
        if _is_series(frame):
            return [pa.chunked_array(frame)]
        return pa.RecordBatchReader.from_stream(frame)
    for convert in _CONVERTERS:
        if hasattr(type(frame), convert):
            return [getattr(frame, convert)()]
    raise WrongTypeError(
        f"cannot read this {type(frame).__name__}; convert it to Arrow or pandas, or pass its texts"
    )


def _lone_column(values: Any, column: Column) -> Any:
    """An Arrow array of records is a table, and so is one of lists of records."""
    import pyarrow as pa
    import pyarrow.compute

    while is_arrow(values) and is_list_type(values.type):
        values = pyarrow.compute.list_flatten(values)
    if is_arrow(values) and pa.types.is_struct(values.type):
        return column.in_table(pa.Table.from_struct_array(values))
    return values


def _pandas_column(frame: Any, column: Column) -> Any:
    """The frame is not converted to Arrow, since other columns may be large or of mixed types."""
    names = list(map(str, frame.columns))
    if not column.path:
        heads = (
            series.iloc[series.notna().to_numpy().nonzero()[0][:100]] for _, series in frame.items()
        )
        column.choose(record_leaves(dict(zip(names, heads, strict=True))))
    return frame.iloc[:, column.place_among(names)]


def _arrow_if_backed(values: Any) -> Any:
    backed = is_instance(getattr(values, "array", None), "pandas.arrays", "ArrowExtensionArray")
    return values.array.__arrow_array__() if backed else values
