"""Frequent substrings of weighted words, by a depth-first radix sort of their suffixes.

The suffixes that start with one substring form a run, which the next symbol splits into smaller
runs. A run too light to hold anything worth keeping is never split.
"""

from typing import NamedTuple

import numpy as np

from hf_unigram.base.jit import Array, Index, helper, kernel
from hf_unigram.base.symbols import END
from hf_unigram.base.table import mix
from hf_unigram.base.threads import check_cancelled
from hf_unigram.training.suffixes import POSITION, VARIED, WEIGHT_SHIFT

# `low` and `high` bound the substring's run of suffixes; `hash` is of its symbols.
SUBSTRING = np.dtype(
    [(name, np.int32) for name in ("low", "high", "length")]
    + [(name, np.int64) for name in ("weight", "hash", "merit")],
    align=True,
)
_GROUP = np.dtype([("end", np.int64), ("weight", np.int64)])
CHARACTER_MERIT = 1 << 62  # single characters are always kept
_TIE_BITS = 12
_EFFORT = 1 << 23  # suffixes in one kernel call
LEAST_MERIT = 1 << _TIE_BITS


class Search(NamedTuple):
    max_length: int
    discount: int
    # Skip a substring that always has the same neighbour: the two together are worth more.
    maximal_only: bool
    highest_code: int


def find_substrings(
    codes: Array, suffixes: Array, rules: Search, floor: int
) -> tuple[Array, Array]:
    """One shard's substrings whose merit, (weight - discount) * length, reaches `floor`.

    Returns them, prefixes first, and the positions of the sorted suffixes that their runs index.
    """
    size = len(suffixes) + 2
    found = np.empty(size * (2 if rules.maximal_only else rules.max_length), SUBSTRING)
    pending = np.empty(size, SUBSTRING)
    pending[0] = 0, len(suffixes), 0, 0, 0, 0
    groups = np.zeros(rules.highest_code + 1, _GROUP)
    scratch = (groups, *np.empty((2, size), np.uint32), np.empty(size, np.int64))
    count, waiting = 0, 1
    while waiting:
        check_cancelled()
        count, waiting = _search(
            codes, suffixes, (*rules[:3], floor), pending, scratch, found, count, waiting
        )
    return found[:count], suffixes.astype(np.uint32) & POSITION


def paint(found: Array, positions: Array, numbers: Array, longest: Array, parent: Array) -> None:
    """Write one shard's chosen substrings, as pieces `numbers`, over a lattice's shorter ones."""
    canvas = longest[positions]
    _paint(found, numbers, canvas, parent)
    longest[positions] = canvas


@helper
def _split_run(codes: Array, run: Array, depth: int, scratch: tuple[Array, ...]) -> int:
    """Group a run by the symbol at `depth`, with END as 0, and return the number of groups.

    `seen` lists their symbols in order; `groups[symbol]` holds a group's end and weight.
    """
    groups, seen, symbols, copy = scratch
    for index in range(len(run)):  # on its own, so that the cache misses overlap
        code = codes[Index((run[index] & POSITION) + depth)]
        symbols[index] = code * (code != END)
        copy[index] = run[index]
    count = Index(0)
    for index in range(len(run)):
        seen[count] = symbols[index]
        group = groups[symbols[index]]
        count += Index(group["end"] == 0)
        group["end"] += 1
        group["weight"] += run[index] >> WEIGHT_SHIFT
    if count > 1:
        start = 0
        for branch in range(count):
            group = groups[seen[branch]]
            start, group["end"] = start + group["end"], start
        for index in range(len(run)):
            group = groups[symbols[index]]
            run[Index(group["end"])] = copy[index]
            group["end"] += 1
    return int(np.int64(count))


@helper
def _merit(weight: int, length: int, hashed: int) -> int:
    """Weight times length. The low bits break ties, whatever the order of the words."""
    weight = weight if weight < 1 << 40 else 1 << 40
    return weight * length << _TIE_BITS | hashed & (1 << _TIE_BITS) - 1


@helper
def _varies_before(codes: Array, run: Array) -> bool:
    """Whether the run's suffixes start a word, or follow more than one symbol."""
    first = codes[(run[0] & POSITION) - 1]  # position -1 is the last word's END
    for suffix in run:
        if suffix & VARIED or codes[(suffix & POSITION) - 1] != first:
            return True
    return bool(first == END)


@kernel
def _search(
    codes: Array,
    suffixes: Array,
    rules: tuple[int, int, bool, int],
    pending: Array,
    scratch: tuple[Array, ...],
    found: Array,
    count: int,
    waiting: int,
) -> tuple[int, int]:
    """Go on from `count` found and `waiting` pending, and return both after a bounded effort."""
    max_length, discount, maximal_only, floor = rules
    groups, seen = scratch[0], scratch[1]
    effort = 0
    while waiting and effort < _EFFORT:
        waiting -= 1
        substring = pending[waiting]
        low, high, length = substring["low"], substring["high"], substring["length"]
        hashed = substring["hash"]
        merit = _merit(substring["weight"] - discount, length, hashed)
        found[count] = substring
        found[count]["merit"] = CHARACTER_MERIT if length == 1 else merit
        run = suffixes[low:high]
        effort += len(run)
        branches = _split_run(codes, run, length, scratch) if length < max_length else 0
        start = low
        for branch in range(branches):
            group = groups[seen[branch]]
            longer = pending[waiting]
            longer["low"] = start
            longer["high"] = start = low + group["end"]
            longer["length"] = length + 1
            longer["weight"] = group["weight"]
            longer["hash"] = mix(Index(hashed + 1), Index(seen[branch]) << Index(32))
            promising = _merit(group["weight"] - discount, max_length, -1) >= floor
            waiting += (seen[branch] != 0) & (promising | (length == 0))
            group["end"] = group["weight"] = 0
        varies_after = branches != 1 or seen[0] == 0
        if length == 1:
            count += 1
        elif length > 1 and merit >= floor and (varies_after or not maximal_only):
            count += length == max_length or not maximal_only or _varies_before(codes, run)
    return count, waiting


@kernel
def _paint(found: Array, numbers: Array, canvas: Array, parent: Array) -> None:
    for index in range(len(found)):
        run = canvas[found[index]["low"] : found[index]["high"]]
        number = numbers[index]
        parent[number] = run[0]
        for suffix in range(len(run)):
            run[suffix] = number
