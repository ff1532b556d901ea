"""One call of the adapter in our kernels: every field that the stock tokenizer would return."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.base.threads import available_cores
from hf_unigram.hf.transformers.examples import Examples
from hf_unigram.hf.transformers.mirror import Mirror
from hf_unigram.hf.transformers.sampling import Sampling
from hf_unigram.runtime.encoding import Request, as_lists, located_rows, segment, word_ids
from hf_unigram.runtime.layout import FIRST, SECOND, Truncation, lay_out
from hf_unigram.runtime.offsets import NO_WORD, as_pairs
from hf_unigram.text.steps import Json

_ONLY = {"only_first": 0, "only_second": 1}


@dataclass(frozen=True)
class Call:
    fields: list[str]  # those with a value for each token, by their names in transformers
    add_special_tokens: bool
    overflow: bool
    truncation: Json | None  # as the backend has them
    padding: Json | None
    sampling: Sampling | None


class Batch:
    """The rows of one call. Offsets and word ids are worked out only if someone asks for them."""

    def __init__(self, mirror: Mirror, examples: Examples, call: Call) -> None:
        self.mirror, self.examples, self.call = mirror, examples, call
        self.bounds = examples.bounds()
        self._texts, self._spaced = examples.texts(mirror.spaces_words)
        sampler = call.sampling.sampler if call.sampling else None
        self._request = Request(sampler=sampler, threads=_threads())
        self._numbers = np.zeros(len(self._texts), np.uint64)
        if call.sampling is not None:
            self._numbers = call.sampling.text_numbers(self._texts, self.bounds[:: examples.sides])
        self._template = mirror.template(examples.sides, call.add_special_tokens)
        self._slots = np.array(self._template.slots, np.int32)
        if "offset_mapping" in call.fields:
            self._ids = replace(self.tokens, data=self.tokens.data["id"])
        else:
            self._ids = self._segment(offsets=False)
        sides = Ragged.from_offsets(self._ids.data, self._ids.offsets[self.bounds])
        self.layout = lay_out(sides, self._template.slots, self._truncation())
        self._lengths = (self.layout.ends - self.layout.starts).sum(axis=1)
        self.width = self._padded_width()
        self.lengths = np.maximum(self._lengths, self.width)
        self.offsets = offsets_of(self.lengths)

    def field(self, name: str, as_array: bool) -> Any:
        """A list for each row or, if `as_array` and all are of one length, an int64 array."""
        values = self._values(name)
        if as_array and (self.lengths == self.lengths[0]).all():
            shape = (len(self.lengths), self.lengths[0], *values.shape[1:])
            return values.astype(np.int64).reshape(shape)
        if name == "input_ids":
            return as_lists(self.mirror.encoder, Ragged.from_offsets(values, self.offsets))
        items = as_pairs(*values.T) if name == "offset_mapping" else values
        return Ragged.from_offsets(items, self.offsets).to_lists()

    def word_ids(self) -> Array:
        """For all rows, end to end, with NO_WORD for the template and the padding."""
        if self.examples.in_words:
            words = self.examples.places().astype(np.int32).repeat(self._ids.lengths)
        elif "offset_mapping" in self.call.fields:
            words = self.tokens.data["word"]
        else:
            words = word_ids(self.mirror.encoder, self._texts, self._request, self._numbers).data
        rows = self.layout.rows(words, np.full_like(self._slots, NO_WORD))
        return self._padded(rows.data, NO_WORD)

    def sequence_ids(self) -> Array:
        """Shaped like `word_ids`."""
        sides = np.where(self._slots < 0, ~self._slots, NO_WORD)
        return self._padded(self.layout.spread(sides), NO_WORD)

    @cached_property
    def tokens(self) -> Ragged:
        """A row of TOKEN for each text, before truncation and the template."""
        located = self._segment(offsets=True)
        tokens = located.data
        if self.examples.in_words:
            tokens["word"] = self.examples.places().repeat(located.lengths)
        if self.mirror.spaces_words:  # the space shares its word's first place, as a prefix does
            shift = self._spaced.repeat(located.lengths)
            tokens["start"] = np.maximum(tokens["start"] - shift, 0)
            tokens["end"] = np.maximum(tokens["end"] - shift, 1)
        return located

    @cached_property
    def _located(self) -> Array:
        encoder, slots = self.mirror.encoder, self._template.slots
        return located_rows(encoder, self.tokens.data, self.layout, slots).data

    def _segment(self, *, offsets: bool) -> Ragged:
        request = replace(self._request, offsets=offsets)
        return segment(self.mirror.encoder, self._texts, request, self._numbers)

    def _truncation(self) -> Truncation | None:
        given, overflow = self.call.truncation, self.call.overflow
        if given is None:
            return None
        if overflow and self._slots[self._slots < 0].tolist() not in ([FIRST], [FIRST, SECOND]):
            raise UnigramError("overflow needs a template that holds each text once, and in order")
        from_left, only = given["direction"] == "left", _ONLY.get(given["strategy"])
        return Truncation(given["max_length"], from_left, overflow, given["stride"], only)

    def _padded_width(self) -> int:
        padding = self.call.padding
        if padding is None:
            return 0
        width = int(self._lengths.max()) if padding["length"] is None else padding["length"]
        return int(width + -width % (padding["pad_to_multiple_of"] or 1))

    def _values(self, name: str) -> Array:
        """A field of all rows, end to end."""
        layout, padding = self.layout, self.call.padding or {}
        match name:
            case "input_ids":
                ids = layout.rows(self._ids.data, self._slots).data
                return self._padded(ids, padding.get("pad_id", 0))
            case "token_type_ids":
                windows = layout.windows[:, (~self._slots).clip(min=0)]
                first, later = self._template.type_ids, self._template.overflow_type_ids
                types = layout.spread(np.where(windows > 0, later, first))
                return self._padded(types, padding.get("pad_type_id", 0))
            case "attention_mask":
                return self._padded(np.ones(self._lengths.sum(), np.int8), 0)
            case "special_tokens_mask":
                return self._padded(layout.spread((self._slots >= 0).astype(np.int8)), 1)
        return np.column_stack([self._padded(self._located[end], 0) for end in ("start", "end")])

    def _padded(self, values: Array, filler: int) -> Array:
        if self.call.padding is None:
            return values
        padded = np.full(self.offsets[-1], filler, values.dtype)
        padded[self._unpadded_places] = values
        return padded

    @cached_property
    def _unpadded_places(self) -> Array:
        on_left = self.call.padding is not None and self.call.padding["direction"] == "left"
        starts = self.offsets[1:] - self._lengths if on_left else self.offsets[:-1]
        return ranges(starts, self._lengths)


def _threads() -> int:
    """datasets switches tokenizers' threads off in its workers, and that goes for ours."""
    return 1 if os.getenv("TOKENIZERS_PARALLELISM", "").lower() == "false" else available_cores()
