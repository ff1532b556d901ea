"""JSON Lines through Arrow, and other JSON one value at a time."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.json

from hf_unigram.base import arrow
from hf_unigram.base.arrow import Batch
from hf_unigram.base.columns import Column, fold, is_label, record_leaves
from hf_unigram.base.errors import UnigramError, encode_text
from hf_unigram.base.memory import Budget
from hf_unigram.corpus.readers import text
from hf_unigram.corpus.readers.lines import count_lines

_BETWEEN_VALUES = re.compile(r"[\s,]*")


def read_json(chunks: Iterator[bytes], form: str, column: Column, limit: Budget) -> Iterator[Batch]:
    """One record after another; or an array of records or strings, perhaps inside an object."""
    head, chunks = text.peek(text.from_old_mac(chunks))
    number, is_array = 1, head.lstrip().startswith(b"[")
    if (form == "jsonl" and not is_array) or re.match(rb"\s*\{.*\}[ \t\r]*\n\s*\{", head):
        for block in text.whole_lines(chunks, limit):
            if not column.path:
                column.look_in(list(dict(itertools.islice(_lines(block, number), 100)).values()))
            yield _quickly(block, column) or _texts(dict(_lines(block, number)), column, "line")
            number += count_lines(block)
    else:
        for values in _values(chunks, is_array, limit):
            values = values if is_array else [r for v in values for r in _unwrapped(v, column)]
            numbered = enumerate(values, number)
            while group := dict(itertools.islice(numbered, 10_000)):
                yield _texts(group, column, "record")
            number += len(values)
    column.check_found()


def _quickly(block: bytes, column: Column) -> Batch | None:
    """None unless every line is an object with a string under just this key."""
    if len(column.path) == 1:
        reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
        parsing = pyarrow.json.ParseOptions(pa.schema({column.path[0]: "string"}), False, "ignore")
        with contextlib.suppress(pa.ArrowInvalid, UnigramError):
            texts = pyarrow.json.read_json(pa.py_buffer(block), reading, parsing)[0]
            return None if texts.null_count else arrow.from_arrow(texts)
    return None


def _lines(block: bytes, first_line: int) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(block.split(b"\n"), first_line):
        try:
            if line.strip():
                yield number, json.loads(line)
        except (ValueError, RecursionError):
            advice = "mend it, or pass --format json if values span lines"
            raise UnigramError(f"line {number} is not one JSON value; {advice}") from None


def _values(chunks: Iterator[bytes], unclosed: bool, limit: Budget) -> Iterator[list[Any]]:
    """The items of a top-level array, or else the top-level values, a block's worth at a time."""
    decode, held = json.JSONDecoder().raw_decode, next(chunks).decode()
    at, line, values = held.index("[") + 1 if unclosed else 0, 1, []
    while True:
        at = gap.end() if (gap := _BETWEEN_VALUES.match(held, at)) else at
        try:
            if unclosed and held.startswith("]", at):
                unclosed, at = False, at + 1
            else:
                value, at = decode(held, at)
                values.append(value)
        except (ValueError, RecursionError) as error:
            yield values
            wrong = getattr(error, "pos", at)
            # No token spans lines, so only an error on the last one may be a value that is cut off.
            more = b"" if "\n" in held[wrong:] else text.read_more(chunks, len(held) - at, limit)
            line += held.count("\n", 0, at if more else wrong)
            if not more and (at < len(held) or unclosed):
                raise UnigramError(f"line {line} is not valid JSON, or it ends too soon") from None
            if not more:
                return
            held, at, values = held[at:] + more.decode(), 0, []


def _unwrapped(value: Any, column: Column) -> list[Any]:
    """The records in {"data": [...]}, unless the text may as well be beside that list."""
    if isinstance(value, dict) and not (column.wanted and Column(column.wanted).look_in([value])):
        paths = [path for path, is_text in record_leaves(value) if is_text]
        named = [path for path in paths if fold(".".join(path[1:])) == fold(column.wanted or ".")]
        inner = [value[key] for key in {path[0] for path in named or paths} if not is_label(key)]
        if len(inner) == 1 and isinstance(inner[0], list) and isinstance(inner[0][0], dict):
            return inner[0]
    return [value]


def _texts(values: dict[int, Any], column: Column, unit: str) -> Batch:
    column.look_in(list(values.values()))
    found = [column.in_record(v) if isinstance(v, dict) else [v] for v in values.values()]
    try:
        return arrow.from_strings(list(itertools.chain.from_iterable(found)))
    except UnigramError:
        for number, texts in zip(values, found, strict=True):
            for one in texts:
                encode_text(one, f"the text of {unit} {number}")
        raise
