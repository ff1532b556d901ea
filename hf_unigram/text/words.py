"""Cutting texts at added tokens, and into words: each run of whitespace with what follows it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hf_unigram.base.intrinsics import SCAN, bytes_within, copy_bytes, first_bits, lowest_bit
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, concatenate, offsets_of, ranges, read_only
from hf_unigram.base.symbols import FIRST_ADDED, read_symbol, utf8_byte

# No UTF-8 holds this byte. In counts it leads each text's first word, where a prefix may go.
TEXT_START = 0xFF
IS_SPACE = np.isin(np.arange(256), list(b" \t\r\n")).astype(np.uint8)
# Cuts are bool (256, 256): whether a word ends between two bytes.
_BEFORE_WHITESPACE = IS_SPACE[:, None] < IS_SPACE
# Where the kernel looks for cuts. It never does after a space, or between two letters.
_NOWHERE, _AT_WHITESPACE, _AT_MARKS = range(3)
_SPACE, _BLANKS = ((32, 32),), ((0, 32),)
_LETTERS = ((65, 90), (97, 122), (128, 255))  # with all that is not ASCII
_AT_START, _AFTER_TOKEN = range(2)
_SPELLING_START, _SPELLING_END, _NUMBER, _LSTRIP, _RSTRIP = range(5)


@dataclass(slots=True)
class Split:
    words: Ragged
    rows: Array  # int64 (texts + 1,): text i is words[rows[i]:rows[i + 1]]

    @classmethod
    def of_words(cls, words: Ragged) -> "Split":
        """Each word as a text of its own."""
        return cls(words, np.arange(len(words) + 1))

    def part(self, texts: slice) -> "Split":
        first, stop, _ = texts.indices(len(self.rows) - 1)
        rows = self.rows[first : stop + 1]
        return Split(self.words[rows[0] : rows[-1]], rows - rows[0])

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
        self.prefix = np.array(prefix, np.uint8)
        self.cuts, self.looks = _BEFORE_WHITESPACE & at_spaces, _AT_WHITESPACE * at_spaces
        # A token turns into four bytes, and perhaps a prefix follows.
        self._growth = -(-5 // int(spelled.lengths.min(initial=5)))

    def with_cuts(self, cuts: Array) -> "WordCutter":
        """One that may cut at these pairs of bytes too, where that is quick."""
        finer = copy.copy(self)
        finer.cuts = self.cuts | cuts
        finer.looks = _AT_MARKS if cuts[:, 33:].any() else _AT_WHITESPACE
        return finer

    def capacity(self, size: int, texts: int) -> int:
        """How many bytes the words of some texts can take."""
        return size * self._growth + texts + PADDING

    def split(self, texts: Ragged, *, inner: bool = False) -> Split:
        """`inner` texts are words from inside longer ones, and get no prefix at their start."""
        capacity = self.capacity(texts.size, len(texts))
        data = np.empty(capacity, np.uint8)
        offsets = np.empty(capacity, np.int64)
        rows = np.empty(len(texts) + 1, np.int64)
        prefix = self.prefix.copy()
        prefix[_AT_START] *= not inner
        source = (read_only(texts.data), texts.starts, texts.ends)
        count = cut_words(
            source, self.arrays, prefix, (self.cuts, self.looks), (data, offsets, rows)
        )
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


def count_words(texts: Ragged) -> int:
    """The runs of characters that are not whitespace."""
    return _count_words(read_only(texts.data), texts.starts, texts.ends)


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


@kernel
def _count_words(data: Array, starts: Array, ends: Array) -> int:
    count = 0
    for text in range(len(starts)):
        position, after_white = starts[text], True
        while position < ends[text]:
            code, position = read_symbol(data, position)
            white = is_white(code)
            count, after_white = count + (after_white > white), white
    return count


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
def _token_at(text: Array, start: int, added: Arrays) -> tuple[int, int, int]:
    """Where the added token at `start` begins and ends, and its number, or else -1."""
    spelling, tokens, by_first_byte = added
    for row in range(by_first_byte[text[start]], by_first_byte[text[start] + 1]):
        at, stop, end = tokens[row, _SPELLING_START], tokens[row, _SPELLING_END], start
        while at < stop and end < len(text) and spelling[at] == text[end]:
            at += 1
            end += 1
        if at == stop:
            first, end = _with_whitespace(text, start, end, tokens[row])
            return first, end, tokens[row, _NUMBER]
    return start, start, -1


@helper
def _find_token(source: Array, start: int, end: int, added: Arrays) -> tuple[int, int, int]:
    """The same for the first added token in `source[start:end]`."""
    spelling, tokens, _ = added
    for block in range(start, end if len(tokens) else start, SCAN):
        low, high = spelling[0], spelling[tokens[-1, _SPELLING_START]]
        openers = bytes_within(source, block, ((low, high),)) & first_bits(end - block)
        while openers:
            place = block - start + lowest_bit(openers)
            first, last, token = _token_at(source[start:end], place, added)
            if token >= 0:
                return start + first, start + last, token
            openers &= openers - ONE
    return end, end, -1


@helper
def _possible_cuts(source: Array, block: int, looks: int) -> np.uint64:
    """A mask whose bit i, for all but the last, is set if a word may end after byte `block + i`."""
    if looks == _AT_MARKS:
        letters = bytes_within(source, block, _LETTERS)
        possible = ~(letters & letters >> ONE)
    else:
        possible = bytes_within(source, block, _BLANKS) >> ONE
    return Index(possible & ~bytes_within(source, block, _SPACE))


@helper
def _copy_words(
    text: tuple[Array, int, int], prefix: int, rule: tuple[Array, int], data: Array, offsets: Array
) -> int:
    """Append the words of a text, from `offsets[0]` on. Returns their number."""
    (source, start, end), (cuts, looks) = text, rule
    data[offsets[0]] = prefix
    shift, count = offsets[0] + (prefix != 0) - start, ONE
    copy_bytes(source, start, data, start + shift, end - start)
    for block in range(start, start if looks == _NOWHERE else end - 1, SCAN - 1):
        possible = _possible_cuts(source, block, looks) & first_bits(min(end - block, SCAN) - 1)
        while possible:
            after = block + lowest_bit(possible) + 1
            offsets[count] = after + shift  # written always, and kept only if it is a cut
            count += Index(cuts[source[Index(after - 1)], source[Index(after)]])
            possible &= possible - ONE
    offsets[count] = end + shift
    return int(np.int64(count))


@kernel
def cut_words(
    texts: Arrays, added: Arrays, prefixes: Array, rule: tuple[Array, int], out: Arrays
) -> int:
    """`prefixes`, uint8 (2, 2), is a `Prefix`. `rule` is a cutter's `cuts` and `looks`."""
    source, starts, ends = texts
    data, offsets, rows = out
    count = offsets[0] = 0
    for row in range(len(starts)):
        rows[row], position, place = count, starts[row], _AT_START
        while position < ends[row]:
            start, end, token = _find_token(source, position, ends[row], added)
            if start > position:
                prefix = prefixes[place, np.intp(source[position] == 32)]
                count += _copy_words((source, position, start), prefix, rule, data, offsets[count:])
            if token >= 0:
                for index in range(4):
                    data[offsets[count] + index] = utf8_byte(FIRST_ADDED + token, 4, index)
                count += 1
                offsets[count] = offsets[count - 1] + 4
            position, place = end, _AFTER_TOKEN
    rows[len(starts)] = count
    return count
