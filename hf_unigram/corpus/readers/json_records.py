"""JSON Lines through Arrow, and other JSON one value at a time."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch
from hf_unigram.base.columns import USUAL_NAMES, choose_column, fold, kind_of
from hf_unigram.base.errors import UnigramError, check_text_size, encode_text
from hf_unigram.corpus.readers.text import count_lines, whole_lines

_SAMPLED_RECORDS = 100
_BATCH = 1_000
_BETWEEN_VALUES = re.compile(r"[\s,]*")


def read_json_lines(chunks: Iterable[bytes], wanted: str | None) -> Iterator[Batch]:
    line, column = 1, None
    for block in whole_lines(chunks):
        if column is None:
            sample = itertools.islice(_parse_lines(block, line), _SAMPLED_RECORDS)
            column = _choose_key(list(sample), wanted)
        yield _parse_quickly(block, column) or _texts(
            list(_parse_lines(block, line)), column, "line"
        )
        line += count_lines(block)


def read_json(chunks: Iterable[bytes], wanted: str | None) -> Iterator[Batch]:
    """An array of records or strings, an object around one, or JSON Lines under this name."""
    chunks = iter(chunks)
    head = next(chunks, b"")
    content = itertools.chain([head], chunks)
    if re.match(rb"\s*\{.*\}[ \t]*\n\s*\{", head):
        yield from read_json_lines(content, wanted)
        return
    values = _values(content)
    if not head.lstrip().startswith(b"["):
        values = (record for value in values for record in _unwrapped(value, wanted))
    records, column = enumerate(values, 1), None
    while batch := list(itertools.islice(records, _BATCH)):
        column = column or _choose_key(batch[:_SAMPLED_RECORDS], wanted)
        yield _texts(batch, column, "record")


def _parse_quickly(block: bytes, column: str | None) -> Batch | None:
    """None unless every line is an object with text under just this key."""
    if column is not None:
        with contextlib.suppress(pa.ArrowInvalid, UnigramError):
            table = pyarrow.json.read_json(
                pa.py_buffer(block),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1),
                pyarrow.json.ParseOptions(pa.schema([(column, pa.string())]), False, "ignore"),
            )
            if not table[0].null_count:
                return arrow.from_arrow(table[0])
    return None


def _parse_lines(block: bytes, first_line: int) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(block.split(b"\n"), first_line):
        if line.strip():
            try:
                yield number, json.loads(line)
            except (ValueError, RecursionError):
                raise UnigramError(
                    f"line {number} is not one JSON value; mend it, "
                    "or pass --format json if values span lines"
                ) from None


def _values(chunks: Iterator[bytes]) -> Iterator[Any]:
    """The items of a top-level array, or else the top-level values."""
    decode = json.JSONDecoder().raw_decode
    text, line = next(chunks).decode(), 1
    unclosed = text.lstrip().startswith("[")
    position = text.index("[") + 1 if unclosed else 0
    while True:
        gap = _BETWEEN_VALUES.match(text, position)
        position = gap.end() if gap else position
        if unclosed and text.startswith("]", position):
            unclosed, position = False, position + 1
            continue
        try:
            value, position = decode(text, position)
        except (ValueError, RecursionError) as error:
            # The value may only be cut off. Doubling what is held keeps a huge one linear.
            wanted = 1 + (len(text) - position >> 20)
            more = b"".join(itertools.islice(chunks, wanted))
            if not more and position == len(text) and not unclosed:
                return
            if not more:
                line += text.count("\n", 0, getattr(error, "pos", position))
                raise UnigramError(
                    f"line {line} is not valid JSON, or it ends too soon; mend it"
                ) from None
            line += text.count("\n", 0, position)
            text, position = text[position:] + more.decode(), 0
            check_text_size(len(text), f"the JSON value at line {line}")
        else:
            yield value


def _unwrapped(value: Any, wanted: str | None) -> list[Any]:
    """The records in {"data": [...]}, or the texts in {"text": [...]}."""
    if not isinstance(value, dict):
        return [value]
    keys = [fold(wanted)] if wanted else USUAL_NAMES
    lists = {name: items for name, items in value.items() if isinstance(items, list) and items}
    if not lists or any(fold(name) in keys and name not in lists for name in value):
        return [value]
    nested = [items for items in lists.values() if isinstance(items[0], dict)]
    if len(nested) == len(lists) == 1:
        return nested[0]
    return lists[choose_column({n: isinstance(v[0], str | dict) for n, v in lists.items()}, wanted)]


def _choose_key(records: list[tuple[int, Any]], wanted: str | None) -> str | None:
    holds_text: dict[str, bool | None] = {}
    spellings: dict[str, str] = {}
    for _, record in records:
        for key, value in record.items() if isinstance(record, dict) else ():
            name = key if key == wanted else spellings.setdefault(fold(key), key)
            expected = value is None and fold(key) == fold(wanted or "text")
            holds_text[name] = holds_text.get(name) or expected or kind_of(value)
    return choose_column(holds_text, wanted) if holds_text else None


def _texts(records: list[tuple[int, Any]], column: str | None, unit: str) -> Batch:
    texts = [_field(record, column or "") for _, record in records]
    try:
        return arrow.from_strings(texts)
    except UnigramError:
        for (number, _), text in zip(records, texts, strict=True):
            encode_text(text, f"the text of {unit} {number}")
        raise


def _field(record: Any, column: str) -> Any:
    if not isinstance(record, dict):
        return record
    if column in record:
        return record[column]
    return next((value for key, value in record.items() if fold(key) == fold(column)), None)
