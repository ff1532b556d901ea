"""Cutting words by a regex in a kernel, with a finite automaton that matches as Oniguruma does.

Characters that are in the same sets form a class. Classes are worked out as characters turn up,
and the automaton is made again when a new one does.
"""

import threading
from collections.abc import Callable, Container

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.base.ragged import Ragged, read_only
from hf_unigram.base.symbols import END, read_symbol, to_text
from hf_unigram.text.regex_program import Op, Program, Unsupported
from hf_unigram.text.segments import count_characters
from hf_unigram.text.words import Split

_UNSEEN, _WORD_END, _FIRST_CLASS = range(3)
_CLASSES = 256
# A move is the next state's row in the table, plus flags. Row 0 is the dead state.
_MATCHED, _MET_UNSEEN = 1, 2
_START = _CLASSES
_MOST_STATES = 4_000

State = tuple[int, ...]  # the instructions that may run next, the preferred one first
# For some characters: those of them that are in each of the program's sets.
Membership = Callable[[str], list[Container[str]]]


class Automaton:
    def __init__(
        self, program: Program, membership: Membership, keeps_matches: bool, keeps_gaps: bool
    ) -> None:
        self._program, self._membership = program, membership
        self._keeps = (keeps_matches, keeps_gaps)
        self._signatures: dict[frozenset[int], int] = {}  # a class's sets, and its number
        self._lock = threading.Lock()
        # Replaced together and never changed, so that a kernel may go on reading the old ones.
        self._tables = (np.zeros(END, np.uint8), np.empty(0, np.uint32))
        self._learn(np.arange(128))

    def __call__(self, split: Split) -> Split:
        words = split.words
        starts, ends = np.empty((2, int(words.lengths.sum())), np.int64)
        firsts = np.empty(len(words) + 1, np.int64)
        source = (read_only(words.data), words.starts, words.ends)
        while not _cut(source, self._tables, self._keeps, (starts, ends, firsts)):
            try:
                self._learn(count_characters(words, np.ones(len(words), np.int64))[0])
            except Unsupported:
                raise UnigramError("the split pattern has too many cases; simplify it") from None
        size = firsts[-1]
        return Split(Ragged(words.data, starts[:size], ends[:size]), firsts[split.rows])

    def _learn(self, codes: Array) -> None:
        with self._lock:
            classes, moves = self._tables[0].copy(), self._tables[1]
            characters, known = to_text(codes[classes[codes] == _UNSEEN]), len(self._signatures)
            sets = self._membership(characters)
            for character in characters:
                signature = frozenset(n for n, members in enumerate(sets) if character in members)
                number = self._signatures.setdefault(
                    signature, _FIRST_CLASS + len(self._signatures)
                )
                if number >= _CLASSES:
                    raise Unsupported
                classes[ord(character)] = number
            self._tables = (classes, self._moves() if len(self._signatures) > known else moves)

    def _moves(self) -> Array:
        """uint32 (states * _CLASSES,), by the subset construction."""
        states: list[State] = [(), (self._program.start,)]
        numbers, rows = {state: number for number, state in enumerate(states)}, []
        classes = [(frozenset[int](), _WORD_END), *self._signatures.items()]
        for state in states:
            row = np.full(_CLASSES, _MET_UNSEEN, np.uint32)
            for signature, number in classes:
                following, matched = _advance(self._program, state, signature)
                if numbers.setdefault(following, len(states)) == len(states):
                    states.append(following)
                row[number] = numbers[following] * _CLASSES + matched * _MATCHED
            rows.append(row)
            if len(states) > _MOST_STATES:
                raise Unsupported
        return np.concatenate(rows)


def _advance(program: Program, state: State, sets: frozenset[int]) -> tuple[State, bool]:
    """The state after a character of these sets, and whether a match ends just before it."""
    following: dict[int, None] = {}
    pending, seen = list(reversed(state)), set()
    while pending:
        if (number := pending.pop()) in seen:
            continue
        seen.add(number)
        step = program.instructions[number]
        if step.op is Op.MATCH:  # a backtracking engine would never try the rest
            return tuple(following), True
        if step.op is Op.EITHER:
            pending += [step.otherwise, step.then]
        elif step.op is Op.TAKE:
            following |= {step.then: None} if step.set in sets else {}
        elif (step.set in sets) == (step.op is Op.IF_NEXT):
            pending.append(step.then)
    return tuple(following), False


@helper
def _match(data: Array, start: int, end: int, classes: Array, moves: Array) -> int:
    """Where the match from `start` ends: at `start` if there is none, -1 at an unseen character."""
    position, matched, move = start, start, Index(_START)
    while position < end:
        code, after = read_symbol(data, position)
        move = Index(moves[(move & ~ONE) + Index(classes[Index(code)])])
        matched = position if move & ONE else matched
        if move < _START:
            return -1 if move == _MET_UNSEEN else matched
        position = after
    return end if moves[(move & ~ONE) + Index(_WORD_END)] & _MATCHED else matched


@kernel
def _cut(
    words: tuple[Array, ...],
    tables: tuple[Array, Array],
    keeps: tuple[bool, bool],
    out: tuple[Array, ...],
) -> bool:
    """Word i becomes the parts from `firsts[i]` on. Returns False at an unseen character."""
    data, word_starts, word_ends = words
    starts, ends, firsts = out
    classes, moves = tables
    keeps_matches, keeps_gaps = keeps
    size = Index(0)
    for word in range(len(word_starts)):
        firsts[word] = size
        gap = position = word_starts[word]
        end = word_ends[word]
        added = position < end and read_symbol(data, position)[0] > END
        while position < end and not added:
            matched = _match(data, position, end, classes, moves)
            if matched < 0:
                return False
            if matched == position:
                position = read_symbol(data, position)[1]
                continue
            if gap < position:
                starts[size], ends[size] = gap, position
                size += Index(keeps_gaps)
            starts[size], ends[size] = position, matched
            size += Index(keeps_matches)
            gap = position = matched
        if gap < end:
            starts[size], ends[size] = gap, end
            size += Index(keeps_gaps or added)
    firsts[len(word_starts)] = size
    return True
