"""A batch as transformers returns it. Its `Encoding` objects are slow to make, so they wait."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokenizers import Encoding, Tokenizer
from transformers import BatchEncoding

from hf_unigram.hf.transformers.batches import Batch
from hf_unigram.hf.transformers.tokenizers_internals import make_encoding
from hf_unigram.runtime.offsets import as_word_ids


class LaterEncodings(Sequence[Encoding]):
    """Makes an example's rows when one is asked for, with the library's own post-processing."""

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        self._made: dict[int, list[Encoding]] = {}

    def __len__(self) -> int:
        return len(self._batch.lengths)

    def __getitem__(self, index: Any) -> Any:
        row, origins = range(len(self))[index], self._batch.layout.origins
        if isinstance(row, range):
            return [self[number] for number in row]
        example = int(origins[row])
        if example not in self._made:
            self._made[example] = self._rows_of(example)
        return self._made[example][row - int(origins.searchsorted(example))]

    def __add__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*self, *other]

    def __radd__(self, other: Sequence[Encoding]) -> list[Encoding]:
        return [*other, *self]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self[:],)

    def word_ids(self, row: int) -> list[int | None]:
        return self._word_ids[self._rows[row]]

    def sequence_ids(self, row: int) -> list[int | None]:
        return self._sequence_ids[self._rows[row]]

    @cached_property
    def _rows(self) -> list[slice]:
        offsets = self._batch.offsets.tolist()
        return list(map(slice, offsets, offsets[1:]))

    @cached_property
    def _word_ids(self) -> list[int | None]:
        return as_word_ids(self._batch.word_ids())

    @cached_property
    def _sequence_ids(self) -> list[int | None]:
        return as_word_ids(self._batch.sequence_ids())

    @cached_property
    def _finisher(self) -> Tokenizer:
        finisher, call = self._batch.mirror.finisher(), self._batch.call
        if call.truncation is not None:
            finisher.enable_truncation(**call.truncation)
        if call.padding is not None:
            finisher.enable_padding(**call.padding | {"length": self._batch.width})
        return finisher

    def _rows_of(self, example: int) -> list[Encoding]:
        call = self._batch.call
        sides = [self._side(example, side) for side in range(self._batch.examples.sides)]
        first = self._finisher.post_process(*sides, add_special_tokens=call.add_special_tokens)
        return [first, *first.overflowing] if call.overflow else [first]

    def _side(self, example: int, side: int) -> Encoding:
        batch, located = self._batch, self._batch.tokens
        start, stop = batch.bounds[example * batch.examples.sides + side :][:2]
        tokens = located.data[located.offsets[start] : located.offsets[stop]]
        places = tokens[["start", "end"]].tolist()
        ids, words = tokens["id"].tolist(), tokens["word"].tolist()
        texts, spellings = (
            batch.examples.strings[start:stop],
            batch.mirror.encoder.locator.spellings,
        )
        spelled = [
            spellings[number] or texts[word if batch.examples.in_words else 0][slice(*place)]
            for number, word, place in zip(ids, words, places, strict=True)
        ]
        return make_encoding(ids, spelled, places, words, side)


class LaterBatchEncoding(BatchEncoding):
    """Answers the two questions that are asked of every row without making its Encoding."""

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        if isinstance(self.encodings, LaterEncodings):
            return self.encodings.word_ids(batch_index)
        return list(super().word_ids(batch_index))

    def sequence_ids(self, batch_index: int = 0) -> list[int | None]:
        if isinstance(self.encodings, LaterEncodings):
            return self.encodings.sequence_ids(batch_index)
        return list(super().sequence_ids(batch_index))

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchEncoding, (self.data, self.encodings)


def batch_encoding(batch: Batch, *, with_length: bool, tensors: Any) -> BatchEncoding:
    fields = {name: batch.field(name, as_array=tensors is not None) for name in batch.call.fields}
    if not batch.examples.is_batch and tensors is None and not batch.call.overflow:
        fields = {name: rows[0] for name, rows in fields.items()}
    if with_length:
        fields["length"] = batch.lengths.tolist()
    if batch.call.overflow:
        fields["overflow_to_sample_mapping"] = batch.layout.origins.tolist()
    encodings = LaterEncodings(batch)
    return LaterBatchEncoding(fields, encodings, tensors, n_sequences=batch.examples.sides)
