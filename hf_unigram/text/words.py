"""Cutting texts at added tokens, and into words: each run of whitespace with what follows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, concatenate, offsets_of, ranges, read_only
from hf_unigram.base.symbols import FIRST_ADDED, read_symbol, utf8_byte

# No UTF-8 holds this byte. In counts it leads each text's first word, where a prefix may go.
TEXT_START = 0xFF
IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n")).astype(np.uint8)
_AT_START, _AFTER_TOKEN = range(2)
_SPELLING_START, _SPELLING_END, _NUMBER, _LSTRIP, _RSTRIP = range(5)


@dataclass(slots=True)
class Split:
    words: Ragged
    rows: Array  # int64 (texts + 1,): text i is words[rows[i]:rows[i + 1]]

    def select(self, texts: Array) -> "Split":
        lengths = np.diff(self.rows)[texts]
        return Split(self.words[ranges(self.rows[texts], lengths)], offsets_of(lengths))

    def replaced(self, mask: Array, other: "Split") -> "Split":
        """With the texts of `other` in the places where `mask` is set."""
        firsts, lengths = self.rows[:-1].copy(), np.diff(self.rows)
        firsts[mask], lengths[mask] = len(self.words) + other.rows[:-1], np.diff(other.rows)
        words = concatenate([self.words, other.words])
        return Split(words[ranges(firsts, lengths)], offsets_of(lengths))


class Token(NamedTuple):
    """An added token to look for. It becomes the one symbol `FIRST_ADDED + number`."""

    spelling: bytes
    number: int
    lstrip: bool = False  # does it swallow the whitespace before it?
    rstrip: bool = False


class Prefix(NamedTuple):
    """The byte to put before a stretch of text, or 0: without a space at its start, and with."""

    at_start: tuple[int, int] = (0, 0)
    after_token: tuple[int, int] = (0, 0)


NO_PREFIX = Prefix()


class WordCutter:
    """With `at_spaces` off, each stretch of text between added tokens stays whole."""

    def __init__(
        self, tokens: Sequence[Token] = (), prefix: Prefix = NO_PREFIX, *, at_spaces: bool = True
    ) -> None:
        # Tokens that share a first byte stand together, and the longest is tried first.
        tokens = sorted(tokens, key=lambda token: (token.spelling[0], -len(token.spelling)))
        spelled = Ragged.from_bytes([token.spelling for token in tokens])
        settings = np.array([token[1:] for token in tokens], np.int64).reshape(-1, 3)
        self.arrays = (
            spelled.data,
            np.column_stack([spelled.starts, spelled.ends, settings]),
            np.searchsorted(spelled.data[spelled.starts], np.arange(257)),
        )
        self.prefix, self.at_spaces = np.array(prefix, np.uint8), at_spaces
        # A token turns into four bytes, and perhaps a prefix follows.
        self._growth = -(-5 // int(spelled.lengths.min(initial=5)))

    def capacity(self, size: int, texts: int) -> int:
        """How many bytes the words of some texts can take."""
        return size * self._growth + texts + PADDING

    def split(self, texts: Ragged, *, inner: bool = False) -> Split:
        """`inner` texts are words from inside longer ones, and get no prefix at their start."""
        capacity = self.capacity(int(texts.lengths.sum()), len(texts))
        data = np.empty(capacity, np.uint8)
        offsets = np.empty(capacity, np.int64)
        rows = np.empty(len(texts) + 1, np.int64)
        prefix = self.prefix.copy()
        prefix[_AT_START] *= not inner
        source = (read_only(texts.data), texts.starts, texts.ends)
        count = cut_words(source, self.arrays, prefix, self.at_spaces, (data, offsets, rows))
        words = Ragged.from_offsets(data[: offsets[count] + PADDING], offsets[: count + 1])
        return Split(words, rows)


def split_first_words(words: Ragged) -> tuple[Ragged, Array]:
    """The words without TEXT_START, and a mask of those that had it."""
    first = words.data[words.starts] == TEXT_START
    return Ragged(words.data, words.starts + first, words.ends), first


def is_added(words: Ragged) -> Array:
    """Which words are added tokens: their codes lie just above Unicode's."""
    lead, second = words.data[words.starts], words.data.take(words.starts + 1, mode="clip")
    above: Array = (lead > 0xF4) | (lead == 0xF4) & (second >= 0x90)
    above[lead == TEXT_START] = False
    return above


def blank_texts(texts: Ragged) -> Array:
    """A mask of the texts that hold nothing but whitespace."""
    blank = np.empty(len(texts), np.bool_)
    _find_blank(read_only(texts.data), texts.starts, texts.ends, blank)
    return blank


Arrays = tuple[Array, Array, Array]


@kernel
def _find_blank(data: Array, starts: Array, ends: Array, blank: Array) -> None:
    for text in range(len(starts)):
        end = ends[text]
        while end > starts[text] and IS_SPACE[data[end - 1]]:
            end -= 1
        blank[text] = end == starts[text]


@helper
def is_white(code: int) -> bool:
    """Unicode's White_Space."""
    if code < 0x2000:
        return 9 <= code <= 13 or code in (0x20, 0x85, 0xA0, 0x1680)
    return code <= 0x200A or code in (0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


@helper
def _with_whitespace(text: Array, start: int, end: int, token: Array) -> tuple[int, int]:
    """A token's place, with the whitespace that it swallows."""
    before = start
    while token[_LSTRIP] and before > 0:
        before -= 1
        if text[before] & 0xC0 != 0x80:
            if not is_white(read_symbol(text, before)[0]):
                break
            start = before
    while token[_RSTRIP] and end < len(text) and is_white(read_symbol(text, end)[0]):
        end = read_symbol(text, end)[1]
    return start, end


@helper
def _find_token(text: Array, added: Arrays) -> tuple[int, int, int]:
    """Where the first added token in `text` starts and ends, and its number, or else -1."""
    spelling, tokens, by_first_byte = added
    for start in range(len(text) if len(tokens) else 0):
        for row in range(by_first_byte[text[start]], by_first_byte[text[start] + 1]):
            at, stop, end = tokens[row, _SPELLING_START], tokens[row, _SPELLING_END], start
            while at < stop and end < len(text) and spelling[at] == text[end]:
                at += 1
                end += 1
            if at == stop:
                first, end = _with_whitespace(text, start, end, tokens[row])
                return first, end, tokens[row, _NUMBER]
    return len(text), len(text), -1


@helper
def _copy_words(
    text: Array, prefix: int, at_spaces: bool, data: Array, offsets: Array
) -> tuple[int, int]:
    """Append the words of `text`, from `offsets[0]` on. Returns the new size and their number."""
    size = offsets[0]
    if prefix:
        data[size] = prefix
        size += 1
    copy = data[size:]
    count = np.uint64(1)
    if not at_spaces:
        for position in range(len(text)):
            copy[position] = text[position]
        return size + len(text), 1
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
def cut_words(texts: Arrays, added: Arrays, prefixes: Array, at_spaces: bool, out: Arrays) -> int:
    """`prefixes`, uint8 (2, 2), is a `Prefix`."""
    source, starts, ends = texts
    data, offsets, rows = out
    size = count = offsets[0] = 0
    for row in range(len(starts)):
        rows[row] = count
        text, place = source[starts[row] : ends[row]], _AT_START
        while len(text):
            start, end, token = _find_token(text, added)
            if start > 0:
                prefix = prefixes[place, np.intp(text[0] == 32)]
                size, more = _copy_words(text[:start], prefix, at_spaces, data, offsets[count:])
                count += more
                offsets[count] = size
            if token >= 0:
                for index in range(4):
                    data[size + index] = utf8_byte(FIRST_ADDED + token, 4, index)
                size += 4
                count += 1
                offsets[count] = size
            text, place = text[end:], _AFTER_TOKEN
    rows[len(starts)] = count
    return count
