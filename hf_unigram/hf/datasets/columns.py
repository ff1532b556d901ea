"""The columns of a batch, which is an Arrow table or a dict of Python's values."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.base.columns import choose_column
from hf_unigram.base.errors import is_missing

IDS, ASSISTANT_MASKS, TOOLS = "input_ids", "assistant_masks", "tools"
DRAWS = "__hf_unigram_draws__"  # in a stream, what takes the place of a row's number in a draw


def names(batch: Any) -> list[str]:
    return list(batch if isinstance(batch, Mapping) else batch.schema.names)


def find(batch: Any, wanted: str) -> tuple[str, bool]:
    """The column's own name, and whether it holds conversations rather than texts."""
    if isinstance(batch, Mapping):
        name = choose_column({name: True for name in batch if name != DRAWS}, wanted)
        first = next((value for value in batch[name] if not is_missing(value)), None)
        is_empty = first is None
        is_chat = isinstance(first, list | tuple) and all(isinstance(m, dict) for m in first)
    else:
        kinds = {field.name: field.type for field in batch.schema if field.name != DRAWS}
        usable = {name: arrow.is_text_type(kind) or _is_chat(kind) for name, kind in kinds.items()}
        name = choose_column(usable, wanted)
        is_empty, is_chat = pa.types.is_null(kinds[name]), _is_chat(kinds[name])
    return name, is_chat or (is_empty and name == "messages")


def _is_chat(kind: pa.DataType) -> bool:
    if not arrow.is_list_type(kind):
        return isinstance(kind, pa.JsonType)
    return isinstance(kind.value_type, pa.StructType | pa.JsonType) or kind.value_type == pa.null()


def as_python(batch: Any, name: str) -> list[Any]:
    """With the parts that datasets stores as JSON decoded."""
    if isinstance(batch, Mapping):
        return list(batch[name])
    values: list[Any] = batch[name].to_pylist()
    field = batch.schema.field(name)
    if str(pa.json_()) not in str(field.type):
        return values
    import datasets

    return list(datasets.Features.from_arrow_schema(pa.schema([field])).decode_column(values, name))
