"""The one call that encodes, for the model, the adapter, datasets and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from hf_unigram.base import arrow, frames
from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import WrongTypeError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, no_collection, ranges
from hf_unigram.lattice.viterbi import best_path
from hf_unigram.runtime.encoder import Encoder, Words, by_blocks
from hf_unigram.runtime.layout import FIRST, Layout, lay_out
from hf_unigram.runtime.layout import Truncation as Truncation
from hf_unigram.runtime.offsets import as_pairs, as_word_ids, template_tokens, words_of_tokens
from hf_unigram.runtime.sampler import Sampler

Template = tuple[Sequence[int], Sequence[int]]  # the ids before and after a text
NO_TEMPLATE: Template = ((), ())


@dataclass(frozen=True)
class Request:
    template: Template = NO_TEMPLATE
    sampler: Sampler | None = None
    threads: int = 1
    truncation: Truncation | None = None
    offsets: bool = False  # and word ids

    @property
    def slots(self) -> list[int]:
        before, after = self.template
        return [*before, FIRST, *after]

    @property
    def overflows(self) -> bool:
        return self.truncation is not None and self.truncation.overflow


@dataclass(slots=True)
class Encoded:
    ids: Ragged  # int32, end to end
    nulls: Array | None  # bool (rows,)
    origins: Array | None = None  # each row's text, if texts overflowed into several rows
    tokens: Array | None = None  # a TOKEN for each id, if offsets were asked for

    def with_empty_nulls(self) -> Ragged:
        """The ids, without the template of each missing text."""
        ids = self.ids
        if self.nulls is None or not self.nulls.any():
            return ids
        return Ragged(ids.data, ids.starts, np.where(self.nulls, ids.starts, ids.ends)).packed()

    def to_arrow(self) -> Any:
        return arrow.to_lists(self.ids.data, self.ids.offsets, self.nulls)


class Located(NamedTuple):
    """A text's tokens. Those of the template have the offsets (0, 0) and no word.

    Attributes:
        ids: Each token's id.
        offsets: Its start and end in characters, so that `text[start:end]` is the token's text.
        word_ids: The number of its word, or None.
    """

    ids: list[int]
    offsets: list[tuple[int, int]]
    word_ids: list[int | None]


def encode(encoder: Encoder, batch: Batch, request: Request, rows: Array | int = 0) -> Encoded:
    """Segment the texts, truncate them and apply the template.

    A seeded draw depends on its text's row number. `rows` holds those, or just the first.
    """
    tokens, slots = segment(encoder, batch.texts, request, rows), request.slots
    if slots == [FIRST] and not (request.truncation or request.offsets):
        return Encoded(tokens, batch.nulls)
    layout = lay_out(tokens, slots, request.truncation)
    origins = layout.origins if request.overflows else None
    nulls = batch.nulls if batch.nulls is None else batch.nulls[layout.origins]
    if not request.offsets:
        return Encoded(layout.rows(tokens.data, np.array(slots, np.int32)), nulls, origins)
    located = located_rows(encoder, tokens.data, layout, slots)
    ids = Ragged.from_offsets(located.data["id"].copy(), located.offsets)
    return Encoded(ids, nulls, origins, located.data)


def segment(encoder: Encoder, texts: Ragged, request: Request, rows: Array | int = 0) -> Ragged:
    """The first half of `encode`: each text's ids or, with offsets, its TOKENs."""
    if not request.offsets and request.sampler is None:
        return encoder.encode(texts, request.threads)
    numbers = rows if isinstance(rows, np.ndarray) else rows + np.arange(len(texts))
    if not request.offsets and request.sampler is not None:
        return request.sampler.sample(encoder, texts, numbers, request.threads)
    locator = encoder.locator

    def locate(block: slice) -> Ragged:
        words, path = _words_and_path(encoder, texts[block], request.sampler, numbers[block])
        spans = np.empty((4 * len(path), 2), np.int32)
        ids = encoder.spell(words.distinct, path, spans)[words.order]
        used = ranges(ids.starts, ids.lengths)
        return locator.locate(texts[block], ids.packed(), spans.take(used, axis=0))

    return by_blocks(locate, texts, request.threads)


def word_ids(encoder: Encoder, texts: Ragged, request: Request, numbers: Array) -> Ragged:
    """Just the word of each token that `segment` gives, which takes no aligning with the text."""

    def number_words(block: slice) -> Ragged:
        words, path = _words_and_path(encoder, texts[block], request.sampler, numbers[block])
        return words_of_tokens(encoder.spell(words.distinct, path).lengths[words.order], words.rows)

    return by_blocks(number_words, texts, request.threads)


def _words_and_path(
    encoder: Encoder, texts: Ragged, sampler: Sampler | None, numbers: Array
) -> tuple[Words, Array]:
    if sampler is None:
        words = encoder.words(texts)
        return words, best_path(words.distinct, encoder.trie)
    symbols, path, rows = sampler.draw(encoder, texts, numbers)
    return Words(symbols, np.arange(len(symbols)), rows), path


def located_rows(encoder: Encoder, tokens: Array, layout: Layout, slots: Sequence[int]) -> Ragged:
    """Rows of TOKEN. Trimming comes last, since the first token of a row may keep its space."""
    rows = layout.rows(tokens, template_tokens(slots))
    encoder.locator.trim(rows.data, layout.firsts())
    return rows


def as_batch(texts: Any, first_row: int = 0) -> Batch:
    if frames.is_table(texts):
        texts = frames.obvious_column(texts)
    if isinstance(texts, str | bytes) or not hasattr(texts, "__iter__"):
        raise WrongTypeError(
            f"expected a list or an Arrow array of texts, not {type(texts).__name__}"
        )
    if arrow.is_arrow(texts):
        batch = arrow.from_arrow(texts, first_row)
    else:  # slicing reads a datasets Column at once, where iterating goes row by row
        is_column = arrow.is_instance(texts, "datasets", "Column")
        batch = arrow.from_strings(list(texts[:] if is_column else texts), first_row)
    batch.check_sizes(first_row)
    return batch


def as_lists(encoder: Encoder, ids: Ragged) -> list[list[int]]:
    return ids.to_lists(encoder.python_ids)


def encode_batch(encoder: Encoder, texts: Any, request: Request, first_row: int = 0) -> Any:
    """Arrow for Arrow, and lists for any other collection."""
    encoded = encode(encoder, as_batch(texts, first_row), request, first_row)
    if arrow.is_arrow(texts):
        return encoded.to_arrow()
    return arrow.with_nulls(as_lists(encoder, encoded.ids), encoded.nulls)


def encode_with_offsets(
    encoder: Encoder, texts: Any, request: Request, first_row: int = 0
) -> list[Located | None]:
    encoded = encode(encoder, as_batch(texts, first_row), replace(request, offsets=True), first_row)
    tokens = encoded.tokens
    assert tokens is not None
    bounds = encoded.ids.offsets.tolist()
    with no_collection():
        places = as_pairs(tokens["start"], tokens["end"]).tolist()
        columns = (encoder.as_list(tokens["id"]), places, as_word_ids(tokens["word"]))
        rows = [map(column.__getitem__, map(slice, bounds, bounds[1:])) for column in columns]
        return arrow.with_nulls(list(map(Located, *rows)), encoded.nulls)
