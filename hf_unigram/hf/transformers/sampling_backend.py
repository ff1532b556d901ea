"""Sampled ids as tokenizers' own Encodings, so that its templates, truncation and padding apply."""

import dataclasses
import json
import os
import secrets
from typing import Any

import numpy as np
from tokenizers import Encoding, Tokenizer

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.base.table import hash_words
from hf_unigram.hf.transformers.mirror import Mirror
from hf_unigram.runtime.encoding import as_batch
from hf_unigram.runtime.sampler import Sampler


@dataclasses.dataclass
class Sampling:
    """A tokenizer's sampling settings, or those of one call.

    A seeded draw depends on the example and on its row number, if the caller gives that. It must
    not depend on earlier calls, since those differ with the batch size and the number of processes.
    """

    sampler: Sampler
    row_numbers: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # datasets caches by the pickle, and unseeded draws must not come from its cache.
        return vars(self) | {"_salt": os.urandom(8) if self.sampler.seed is None else None}

    def for_call(self, row_numbers: Any) -> "Sampling":
        """Always seeded, so that the same draws can be made again for offsets."""
        if self.sampler.seed is None:
            return Sampling(dataclasses.replace(self.sampler, seed=secrets.randbits(64)))
        return Sampling(self.sampler, np.array(0 if row_numbers is None else row_numbers))

    def numbers(self, examples: int) -> Array:
        if self.row_numbers is None:
            return np.arange(examples)
        if self.row_numbers.dtype.kind not in "iu" or self.row_numbers.shape not in [
            (),
            (examples,),
        ]:
            raise UnigramError(f"row_numbers must hold a whole number for each of {examples} texts")
        return np.broadcast_to(self.row_numbers, examples).astype(np.uint64)

    def _text_numbers(self, texts: Ragged, sizes: Array) -> Array:
        """A number for each text, where example i is the next `sizes[i]` texts.

        A word, or one side of a pair, is drawn anew in each example and at each place in it.
        """
        bounds = offsets_of(sizes)
        sums = np.append(np.uint64(0), hash_words(texts, 0)).cumsum()
        context = np.where(sizes > 1, np.diff(sums[bounds]), np.uint64(0))
        numbers = np.repeat(self.numbers(len(sizes)).astype(np.uint64) + context, sizes)
        return numbers + (ranges(np.zeros_like(sizes), sizes).astype(np.uint64) << np.uint64(40))

    def encode(self, mirror: Mirror, examples: list[Any], in_words: bool) -> list[Encoding]:
        """Each side of each example. A side is a text or, if `in_words`, a list of words."""
        inputs = [side for example in examples for side in example]
        types = [kind for example in examples for kind in range(len(example))]
        groups = inputs if in_words else [[text] for text in inputs]
        texts = as_batch([text for group in groups for text in group]).texts
        sizes = [sum(map(len, example)) if in_words else len(example) for example in examples]
        numbers = self._text_numbers(texts, np.array(sizes, np.int64))
        words, path, rows = self.sampler.draw(mirror.encoder, texts, numbers)
        spans = np.empty((4 * len(path), 2), np.int64)
        ids = mirror.encoder.path_to_ids.spell(words, path, spans)
        # Count positions without the ENDs, as the locator does.
        spans = spans[: len(ids.data)] - np.repeat(np.arange(len(ids)), ids.lengths)[:, None]
        first_words = rows[offsets_of(np.array(list(map(len, groups)), np.int64))]
        bounds = np.append(ids.starts, len(ids.data))[first_words].tolist()
        located = mirror.locator.encode_batch(inputs, is_pretokenized=in_words)
        return [
            _encoding(
                ids.data[start:stop].tolist(), spans[start:stop], symbols, kind, mirror.pieces
            )
            for start, stop, symbols, kind in zip(bounds, bounds[1:], located, types, strict=False)
        ]


def _encoding(
    ids: list[int], spans: Any, symbols: Encoding, kind: int, pieces: list[str]
) -> Encoding:
    offsets, words = symbols.offsets, symbols.word_ids
    bounds = (spans - spans[:1, :1]).tolist()
    state = {
        "ids": ids,
        "type_ids": [kind] * len(ids),
        "tokens": [pieces[number] for number in ids],
        "words": [words[start] for start, _ in bounds],
        "offsets": [(offsets[start][0], offsets[end - 1][1]) for start, end in bounds],
        "special_tokens_mask": [0] * len(ids),
        "attention_mask": [1] * len(ids),
        "overflowing": [],
        "sequence_ranges": {},
    }
    encoding: Any = Encoding()
    encoding.__setstate__(json.dumps(state).encode())  # the only way to fill one from Python
    return encoding


class SamplingBackend:
    """Stands in for the backend during one call. Everything but `encode_batch` goes through."""

    def __init__(self, backend: Tokenizer, mirror: Mirror, sampling: Sampling) -> None:
        vars(self).update(_backend=backend, _mirror=mirror, _sampling=sampling)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._backend, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._backend, name, value)

    def encode_batch(
        self, inputs: list[Any], add_special_tokens: bool, is_pretokenized: bool
    ) -> list[Encoding]:
        def sides(item: Any) -> Any:
            first = item[0] if is_pretokenized and len(item) else item
            return [item] if isinstance(first, str) or not len(item) else item

        rows = list(map(sides, inputs))
        drawn = iter(self._sampling.encode(self._mirror, rows, is_pretokenized))
        encodings = [
            self._backend.post_process(
                next(drawn), next(drawn) if row[1:] else None, add_special_tokens
            )
            for row in rows
        ]
        if padding := self._backend.padding:
            del padding["length"], padding["pad_to_multiple_of"]
            longest = max(map(len, encodings), default=0)
            for encoding in encodings:
                encoding.pad(longest, **padding)
        return encodings
