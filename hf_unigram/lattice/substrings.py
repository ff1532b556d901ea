"""Frequent substrings of weighted words, by a depth-first radix sort of their suffixes.

The suffixes that start with one substring form a run, which the next symbol splits into smaller
runs. A run too light to hold anything worth keeping is never split.
"""

from typing import NamedTuple

import numpy as np

from hf_unigram.lattice.graph import NO_PIECE
from hf_unigram.lattice.jit import Array, helper, kernel
from hf_unigram.lattice.symbols import END, Symbols
from hf_unigram.lattice.table import mix

SHARDS = 16  # suffixes are shared out by their first symbol
MAX_WEIGHT = (1 << 31) - 1
# A substring is a row of: its run of suffixes, length, weight, a hash of its symbols, and merit.
LOW, HIGH, LENGTH, WEIGHT, HASH, MERIT = range(6)
CHARACTER_MERIT = 1 << 62  # single characters are always kept
_TIE_BITS = 12
LEAST_MERIT = 1 << _TIE_BITS
_POSITION = (1 << 32) - 1  # a suffix is an int64: its word's weight above, its position below


class Search(NamedTuple):
    max_length: int
    discount: int
    # Skip a substring that always has the same neighbour: the two together are worth more.
    maximal_only: bool


def find_substrings(
    words: Symbols, weights: Array, shard: int, rules: Search, floor: int
) -> tuple[Array, Array]:
    """One shard's substrings whose merit, (weight - discount) * length, reaches `floor`.

    Returns them, prefixes first, and the positions of the sorted suffixes that their runs index.
    """
    suffixes = np.empty(len(words.codes), np.int64)
    suffixes = suffixes[: _collect(words.codes, words.offsets, weights, shard, suffixes)]
    size = len(suffixes) + 1
    found = np.empty((size * (2 if rules.maximal_only else rules.max_length), 6), np.int64)
    pending = np.empty((size, 6), np.int64)
    pending[0] = 0, len(suffixes), 0, 0, 0, 0
    scratch = (np.zeros((END + 1, 2), np.int64), *np.empty((3, size), np.int64))
    count = _search(words.codes, suffixes, (*rules, floor), pending, scratch, found)
    return found[:count].copy(), suffixes.astype(np.uint32)


def paint(found: Array, positions: Array, numbers: Array, longest: Array, parent: Array) -> None:
    """Write one shard's chosen substrings, as pieces `numbers`, into a lattice's arrays."""
    canvas = np.full(len(positions), NO_PIECE, np.uint32)
    _paint(found, numbers, canvas, parent)
    longest[positions] = canvas


@kernel
def _collect(codes: Array, offsets: Array, weights: Array, shard: int, suffixes: Array) -> int:
    count = word = 0
    for position in range(len(codes)):
        code = codes[position]
        suffixes[count] = weights[word] << 32 | position
        count += (code % SHARDS == shard) & (code != END)
        word += code == END
    return count


@helper
def _split_run(codes: Array, run: Array, depth: int, scratch: tuple[Array, ...]) -> int:
    """Group a run by the symbol at `depth`, and return the number of groups.

    `seen` lists their symbols in order; `groups[symbol]` holds a group's end and weight.
    """
    groups, seen, symbols, copy = scratch
    count = 0
    for index in range(len(run)):
        symbol = symbols[index] = codes[(run[index] & _POSITION) + depth]
        copy[index] = run[index]
        seen[count] = symbol
        count += groups[symbol, 0] == 0
        groups[symbol, 0] += 1
        groups[symbol, 1] += run[index] >> 32
    if count > 1:
        start = 0
        for index in range(count):
            start, groups[seen[index], 0] = start + groups[seen[index], 0], start
        for index in range(len(run)):
            run[groups[symbols[index], 0]] = copy[index]
            groups[symbols[index], 0] += 1
    return count


@helper
def _merit(weight: int, length: int, hashed: int) -> int:
    """Weight times length. The low bits break ties, whatever the order of the words."""
    return min(weight, 1 << 40) * length << _TIE_BITS | hashed & (1 << _TIE_BITS) - 1


@helper
def _varies_before(codes: Array, run: Array) -> bool:
    """Whether the run's suffixes start a word, or follow more than one symbol."""
    first = codes[(run[0] & _POSITION) - 1]  # position -1 is the last word's END
    index = 1
    while index < len(run) and codes[(run[index] & _POSITION) - 1] == first:
        index += 1
    return bool(first == END or index < len(run))


@kernel
def _search(
    codes: Array,
    suffixes: Array,
    rules: tuple[int, int, bool, int],
    pending: Array,
    scratch: tuple[Array, ...],
    found: Array,
) -> int:
    max_length, discount, maximal_only, floor = rules
    groups, seen = scratch[0], scratch[1]
    count, waiting = 0, 1
    while waiting:
        waiting -= 1
        substring = found[count]
        for field in range(MERIT):
            substring[field] = pending[waiting, field]
        low, length = substring[LOW], substring[LENGTH]
        run = suffixes[low : substring[HIGH]]
        branches = _split_run(codes, run, length, scratch) if length < max_length else 0
        start = low
        for branch in range(branches):
            symbol = seen[branch]
            end, weight = low + groups[symbol, 0], groups[symbol, 1]
            groups[symbol, 0] = groups[symbol, 1] = 0
            if symbol != END and (
                length == 0 or _merit(weight - discount, max_length, -1) >= floor
            ):
                longer = pending[waiting]
                longer[LOW], longer[HIGH], longer[LENGTH] = start, end, length + 1
                longer[WEIGHT] = weight
                longer[HASH] = mix(np.uint64(substring[HASH] + 1), np.uint64(symbol << 32))
                waiting += 1
            start = end
        merit = _merit(substring[WEIGHT] - discount, length, substring[HASH])
        substring[MERIT] = CHARACTER_MERIT if length == 1 else merit
        varies_after = branches != 1 or seen[0] == END
        if length == 1:
            count += 1
        elif length > 1 and merit >= floor and (varies_after or not maximal_only):
            count += length == max_length or not maximal_only or _varies_before(codes, run)
    return count


@kernel
def _paint(found: Array, numbers: Array, canvas: Array, parent: Array) -> None:
    for index in range(len(found)):
        run = canvas[found[index, LOW] : found[index, HIGH]]
        number = numbers[index]
        parent[number] = run[0]
        for suffix in range(len(run)):
            run[suffix] = number
