"""Cutting words where no piece may cross: at changes of character class."""

import numpy as np

from hf_unigram.base.jit import Array, Index, helper, kernel
from hf_unigram.base.ragged import Ragged, read_only
from hf_unigram.base.symbols import END, read_symbol

# Classes with a rule of their own: UNSPACED joins its neighbours on both sides. Every
# class from FIRST_SCRIPT on only keeps to itself.
UNCLASSED, SKIPPED, ALONE, JOINING, SPACE, WHITESPACE, UNSPACED, FIRST_SCRIPT = range(8)


def count_characters(words: Ragged, counts: Array) -> tuple[Array, Array]:
    """The code points that occur in the words, and how often."""
    source = (read_only(words.data), words.starts, words.ends)
    totals = np.zeros(1 << 16, np.int64)  # nearly always enough, and quick to clear
    if not _count_characters(*source, counts, totals):
        totals = np.zeros(END, np.int64)
        _count_characters(*source, counts, totals)
    present = np.flatnonzero(totals > 0)
    return present, totals[present]


def cut_segments(words: Ragged, classes: Array, longest: int) -> tuple[Ragged, Array]:
    """The words' segments, and the word that each came from.

    `classes` has shape (END + 1,). No segment has more than `longest` characters.
    """
    starts, ends, owners = np.empty((3, int(words.lengths.sum())), np.int64)
    source = (read_only(words.data), words.starts, words.ends)
    size = _cut_segments(source, classes, longest, starts, ends, owners)
    return Ragged(words.data, starts[:size], ends[:size]), owners[:size]


@kernel
def _count_characters(
    data: Array, starts: Array, ends: Array, counts: Array, totals: Array
) -> bool:
    """Returns False if `totals` is too short."""
    for word in range(len(starts)):
        position = starts[word]
        while position < ends[word]:
            code, position = read_symbol(data, position)
            if code < len(totals):
                totals[Index(code)] += counts[word]
            elif code < END:
                return False
    return True


@helper
def _divides(run: int, kind: int) -> bool:
    """Whether a character of class `kind` ends a run of another class."""
    if run < JOINING or kind < JOINING:
        return True
    return kind != run and kind != JOINING and kind != UNSPACED and run != UNSPACED


@kernel
def _cut_segments(
    words: tuple[Array, ...],
    classes: Array,
    longest: int,
    starts: Array,
    ends: Array,
    owners: Array,
) -> int:
    data, word_starts, word_ends = words
    size = 0
    for word in range(len(word_starts)):
        position = before = word_starts[word]
        run = length = 0  # the class that the open segment goes on with, and its characters
        while position < word_ends[word]:
            code, after = read_symbol(data, position)
            kind = classes[Index(code if code < END else END)]
            blank = SPACE <= run <= WHITESPACE
            start = -1  # where a new segment starts, if one does
            if SPACE <= kind <= WHITESPACE:
                start = -1 if blank else position
            elif run == SPACE and kind > ALONE:  # one space may lead a piece
                if length > 1:
                    ends[size - 1] = start = before
            elif blank or _divides(run, kind):
                start = position
            if length >= longest and start < 0:
                start = position
            if kind != SKIPPED:
                if start >= 0:
                    starts[size], owners[size], length = start, word, int(start < position)
                    size += 1
                ends[size - 1] = after
            if kind != JOINING or run < UNSPACED:
                run = kind
            before, position, length = position, after, length + 1
    return size
