"""The adapter's commonest call, a list of single texts, without tokenizers' Encoding objects."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from tokenizers import Encoding

from hf_unigram.base.threads import available_cores
from hf_unigram.hf.transformers.mirror import Mirror
from hf_unigram.hf.transformers.sampling_backend import Sampling
from hf_unigram.runtime.encoding import Request, Truncation, as_batch, as_lists, encode

Rows = list[list[int]]

_NOT_PLAIN = (
    "is_split_into_words",
    "return_offsets_mapping",
    "return_overflowing_tokens",
    "sanitize_control_tokens",
    "stride",
)
_FIELDS = ("return_token_type_ids", "return_attention_mask", "return_special_tokens_mask")


def is_plain(tokenizer: Any, texts: Any, settings: Mapping[str, Any]) -> bool:
    limit = _limit(settings)
    return (
        isinstance(texts, list | tuple)
        and not any(map(settings.get, _NOT_PLAIN))
        and settings.get("truncation_strategy") != "only_second"
        and (limit is None or limit > tokenizer.num_special_tokens_to_add())
        and set(map(type, texts)) == {str}
    )


def encode_plain(
    tokenizer: Any,
    mirror: Mirror,
    texts: Sequence[str],
    sampling: Sampling | None,
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """The fields that the stock tokenizer would return."""
    # A framed probe shows what each field holds before, within and after a text.
    probe = mirror.locator.encode("a")
    if processor := tokenizer.backend_tokenizer.post_processor:
        probe = processor.process(probe, None, settings.get("add_special_tokens", True))
    start = probe.special_tokens_mask.index(0)
    stop = start + probe.special_tokens_mask.count(0)
    asked, _ = tokenizer._convert_encoding(probe, **{name: settings.get(name) for name in _FIELDS})

    sampler, rows = (sampling.sampler, sampling.numbers(len(texts))) if sampling else (None, 0)
    template, limit = (probe.ids[:start], probe.ids[stop:]), _limit(settings)
    truncation = None if limit is None else Truncation(limit, tokenizer.truncation_side == "left")
    request = Request(template, sampler, _threads(), truncation)
    ids = encode(mirror.encoder, as_batch(texts), request, rows).ids
    lengths = (ids.lengths - sum(map(len, template))).tolist()

    fields: dict[str, Any] = {}
    for name, [values] in asked.items():
        before, within, after = values[:start], values[start : start + 1], values[stop:]
        if name == "input_ids":
            fields[name] = as_lists(mirror.encoder, ids)
        else:
            shapes = {length: before + within * length + after for length in set(lengths)}
            fields[name] = [shapes[length].copy() for length in lengths]
    if settings.get("padding_strategy", "do_not_pad") != "do_not_pad":
        _pad(tokenizer, fields, settings)
    if settings.get("return_length"):
        fields["length"] = list(map(len, fields["input_ids"]))
    return fields


def _limit(settings: Mapping[str, Any]) -> int | None:
    truncating = settings.get("truncation_strategy", "do_not_truncate") != "do_not_truncate"
    return settings.get("max_length") if truncating else None


def _threads() -> int:
    """datasets switches tokenizers' threads off in its workers, and that goes for ours."""
    return 1 if os.getenv("TOKENIZERS_PARALLELISM", "").lower() == "false" else available_cores()


def _pad(tokenizer: Any, fields: dict[str, Rows], settings: Mapping[str, Any]) -> None:
    fillers = {
        "input_ids": tokenizer.pad_token_id,
        "token_type_ids": tokenizer.pad_token_type_id,
        "attention_mask": 0,
        "special_tokens_mask": 1,
    }
    fixed = settings["padding_strategy"] == "max_length"
    width = settings["max_length"] if fixed else max(map(len, fields["input_ids"]))
    width += -width % (settings.get("pad_to_multiple_of") or 1)
    on_left = (settings.get("padding_side") or tokenizer.padding_side) == "left"
    for name, rows in fields.items():
        for row in rows:
            place = 0 if on_left else len(row)
            row[place:place] = [fillers[name]] * (width - len(row))


class LaterEncodings(Sequence[Encoding]):
    """Offsets and word ids, worked out only if someone asks for them."""

    def __init__(self, length: int, make: Callable[[], list[Encoding]]) -> None:
        self._length, self._make = length, make

    @cached_property
    def _encodings(self) -> list[Encoding]:
        return self._make()

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __add__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._encodings,)
