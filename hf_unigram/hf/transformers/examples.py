"""The inputs that transformers takes, as one flat list of texts."""

from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from hf_unigram.base.errors import WrongTypeError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.runtime.encoding import as_batch
from hf_unigram.text.words import IS_SPACE

_LISTS = (list, tuple)
_SAMPLE = 16


@dataclass
class Examples:
    """An example has one side or two. A side is one text or, if `in_words`, a text a word."""

    strings: list[str]
    sizes: list[int]  # the number of texts in each side of each example
    sides: int
    in_words: bool
    is_batch: bool

    @classmethod
    def parse(cls, text: Any, pair: Any, in_words: bool) -> "Examples":
        is_batch = _holds_lists(text) if in_words else isinstance(text, _LISTS)
        if not is_batch:
            text, pair = [text], [pair] if pair else None
        if pair is not None:
            if not isinstance(pair, _LISTS) or len(pair) != len(text):
                raise WrongTypeError("text_pair must be a list with an item for each text")
            text = list(zip(text, pair, strict=True))
        are_pairs = _holds_lists(text[0] if in_words else text)
        if are_pairs and not (_all_of(text, _LISTS) and set(map(len, text)) == {2}):
            raise WrongTypeError("a batch must hold only single texts, or only pairs")
        sides = list(chain.from_iterable(text) if are_pairs else text)
        if in_words and not _all_of(sides, _LISTS):
            raise WrongTypeError("with is_split_into_words, each text must be a list of words")
        strings = list(chain.from_iterable(sides)) if in_words else sides
        if not sides or not _all_of(strings, str):
            raise WrongTypeError("expected a str, or a list that holds only texts or only pairs")
        sizes = list(map(len, sides)) if in_words else [1] * len(sides)
        return cls(strings, sizes, 1 + are_pairs, in_words, is_batch)

    def bounds(self) -> Array:
        """Where each side starts among the texts: int64 (examples * sides + 1,)."""
        return offsets_of(np.array(self.sizes, np.int64))

    def places(self) -> Array:
        """Each text's number within its side."""
        sizes = np.array(self.sizes, np.int64)
        return ranges(np.zeros_like(sizes), sizes)

    def some_texts(self) -> Ragged:
        return as_batch(self.strings[:: len(self.strings) // _SAMPLE + 1]).texts

    def texts(self, with_spaces: bool) -> tuple[Ragged, Array]:
        """The texts' bytes, and a mask of the words that were given a space, as in a sentence."""
        texts = as_batch(self.strings).texts
        if not with_spaces:
            return texts, np.zeros(len(texts), np.bool_)
        # The byte after an empty word is a space too, so such a word stays empty.
        framed = texts.framed(b" ", b" ")
        spaced = (self.places() > 0) & (IS_SPACE[framed.data[framed.starts + 1]] == 0)
        return Ragged(framed.data, framed.starts + ~spaced, framed.ends - 1), spaced


def count_characters(given: Any) -> int:
    """Roughly how much text an input holds, from a few of its items."""
    if not isinstance(given, _LISTS):
        return len(given) if isinstance(given, str) else 0
    step = len(given) // _SAMPLE + 1
    return step * sum(map(count_characters, given[::step]))


def _holds_lists(value: Any) -> bool:
    return isinstance(value, _LISTS) and len(value) > 0 and isinstance(value[0], _LISTS)


def _all_of(values: Any, kinds: Any) -> bool:
    return all(issubclass(kind, kinds) for kind in set(map(type, values)))
