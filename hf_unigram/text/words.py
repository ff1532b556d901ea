"""Cutting texts into words: special tokens first, then each run of whitespace with what follows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, read_only
from hf_unigram.base.symbols import FIRST_ADDED, utf8_byte

NO_PREFIX = 0
# No UTF-8 holds this byte. It leads each text's first word, where a pipeline may put a prefix.
TEXT_START = 0xFF
IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n")).astype(np.uint8)


@dataclass(slots=True)
class Split:
    words: Ragged
    rows: Array  # int64 (texts + 1,): text i is words[rows[i]:rows[i + 1]]


class WordCutter:
    """Cuts UTF-8 texts as the lossless pipeline does.

    The byte `prefix` goes before each stretch of text between special tokens.
    """

    def __init__(self, special_tokens: Sequence[str] = (), prefix: int = NO_PREFIX) -> None:
        spelled = [token.encode() for token in special_tokens]
        # Ragged that share a first byte stand together, and the longest is tried first.
        order = sorted(range(len(spelled)), key=lambda k: (spelled[k][0], -len(spelled[k])))
        tokens = Ragged.from_bytes([spelled[k] for k in order])
        self.prefix = prefix
        self.spelling = tokens.data
        self.tokens = np.column_stack([tokens.starts, tokens.ends, np.array(order, np.int64)])
        self.by_first_byte = np.searchsorted(tokens.data[tokens.starts], np.arange(257))
        # A token turns into four bytes, and perhaps a prefix follows.
        self.growth = -(-5 // min(map(len, spelled), default=5))

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.spelling, self.tokens, self.by_first_byte

    def capacity(self, size: int, texts: int) -> int:
        """How many bytes the words of some texts can take."""
        return size * self.growth + texts + PADDING

    def split(self, texts: Ragged, *, whole: bool = True) -> Split:
        """With `whole` off the texts are inner words, which get no prefix at their start."""
        capacity = self.capacity(int(texts.lengths.sum()), len(texts))
        data = np.empty(capacity, np.uint8)
        offsets = np.empty(capacity, np.int64)
        rows = np.empty(len(texts) + 1, np.int64)
        count = cut_words(
            (read_only(texts.data), texts.starts, texts.ends),
            self.arrays,
            (self.prefix if whole else NO_PREFIX, self.prefix),
            (data, offsets, rows),
        )
        words = Ragged.from_offsets(data[: offsets[count] + PADDING], offsets[: count + 1])
        return Split(words, rows)


def split_first_words(words: Ragged) -> tuple[Ragged, Array]:
    """The words without TEXT_START, and a mask of those that had it."""
    first = words.data[words.starts] == TEXT_START
    return Ragged(words.data, words.starts + first, words.ends), first


def is_added(words: Ragged) -> Array:
    """Which words are added tokens: their codes lie just above Unicode's."""
    lead, second = words.data[words.starts], words.data[words.starts + 1]
    above: Array = (lead > 0xF4) | (lead == 0xF4) & (second >= 0x90)
    above[lead == TEXT_START] = False
    return above


Arrays = tuple[Array, Array, Array]


@helper
def _find_special(text: Array, specials: Arrays) -> tuple[int, int, int]:
    """Where the first special token in `text` starts and ends, and its number, or else -1."""
    spelling, tokens, by_first_byte = specials
    for start in range(len(text) if len(tokens) else 0):
        for token in range(by_first_byte[text[start]], by_first_byte[text[start] + 1]):
            at, end = tokens[token, 0], start
            while at < tokens[token, 1] and end < len(text) and spelling[at] == text[end]:
                at += 1
                end += 1
            if at == tokens[token, 1]:
                return start, end, tokens[token, 2]
    return len(text), len(text), -1


@helper
def _copy_words(text: Array, prefix: int, data: Array, offsets: Array) -> tuple[int, int]:
    """Append the words of `text`, from `offsets[0]` on. Returns the new size and their number."""
    size = offsets[0]
    if prefix != NO_PREFIX:
        data[size] = prefix
        size += 1
    copy = data[size:]
    count = np.uint64(1)
    after_space = IS_SPACE[32]
    for position in range(len(text)):
        # No branch: word ends are unpredictable, so every position is written and few are kept.
        byte = text[position]
        copy[position] = byte
        offsets[count] = size + position
        space = IS_SPACE[byte]
        count += np.uint64(space > after_space)
        after_space = space
    return size + len(text), int(np.int64(count))


@kernel
def cut_words(texts: Arrays, specials: Arrays, prefixes: tuple[int, int], out: Arrays) -> int:
    source, starts, ends = texts
    data, offsets, rows = out
    size = count = offsets[0] = 0
    for row in range(len(starts)):
        rows[row] = count
        text, prefix = source[starts[row] : ends[row]], prefixes[0]
        while len(text):
            start, end, token = _find_special(text, specials)
            if start > 0:
                size, added = _copy_words(text[:start], prefix, data, offsets[count:])
                count += added
                offsets[count] = size
            if token >= 0:
                for index in range(4):
                    data[size + index] = utf8_byte(FIRST_ADDED + token, 4, index)
                size += 4
                count += 1
                offsets[count] = size
            text, prefix = text[end:], prefixes[1]
    rows[len(starts)] = count
    return count
