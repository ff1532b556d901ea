"""The first, large vocabulary: every character, and the substrings that cover the most text."""

import numpy as np

from hf_unigram.base.heap import release_freed
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ResourceOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.threads import thread_each, thread_map
from hf_unigram.lattice.endings import copy_endings, shared_endings
from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.training import substrings
from hf_unigram.training.candidates import Candidates, Weighted
from hf_unigram.training.substrings import Search
from hf_unigram.training.suffixes import list_suffixes

ONCE = 16  # the weight of a word seen once, since the search adds integers

Shard = tuple[Array, Array]  # substrings, and the positions of the suffixes that they index


def find_seeds(
    text: Weighted, size: int, enough: int, max_length: int, options: ResourceOptions
) -> tuple[Candidates, Lattice]:
    """The characters, and about `size` substrings by (count - 1) * length.

    If fewer than `enough` substrings repeat, the text is small and any substring will do.
    """
    threads = min(options.workers, options.budget.searches(len(text.words.data)))
    shared, rules = shared_endings(text.words), Search(max_length, ONCE, True, text.highest_code)
    shards = search(text, shared, size, rules, threads)
    if sum(np.count_nonzero(found["length"] > 1) for found, _ in shards) < enough:
        rules = rules._replace(discount=ONCE - 1, maximal_only=False)
        shards = search(text, shared, size, rules, threads)
    release_freed()
    candidates, lattice = _paint(text.words, shards, threads)
    copy_endings(lattice.longest, lattice.offsets, shared)
    return candidates, lattice


def search(text: Weighted, shared: Array, size: int, rules: Search, threads: int) -> list[Shard]:
    """The last `shared` symbols of each word are not searched: the word before stands for them."""
    suffixes = list_suffixes(text.words, text.counts * ONCE, shared, threads)
    floor = substrings.LEAST_MERIT

    def search_shard(shard: Array) -> Shard:
        return substrings.find_substrings(text.words.data, shard, rules, floor)

    # The floor rises as shards come in. That saves work, and cannot change what is chosen.
    shards, merits = [], np.empty(0, np.int64)
    for found, positions in thread_map(search_shard, suffixes, threads):
        merits = np.append(merits, found["merit"][found["length"] > 1])
        if len(merits) > size:
            merits = np.partition(merits, -size)[-size:]
            floor = int(merits[0])
        shards.append((found[found["merit"] >= floor], positions))
    return [(found[found["merit"] >= floor], positions) for found, positions in shards]


def _paint(words: Ragged, shards: list[Shard], threads: int) -> tuple[Candidates, Lattice]:
    def column(field: str) -> Array:
        return np.concatenate([found[field] for found, _ in shards])

    # Frequent pieces first, for the cache; then by hash, so that the words' order cannot matter.
    weights = column("weight")
    order = np.argsort(
        -np.frexp(weights)[1].astype(np.int64) << 56 | column("hash") & (1 << 56) - 1
    )
    numbers = np.empty(len(order), np.uint32)
    numbers[order] = np.arange(len(order))
    longest = np.full(len(words.data), NO_PIECE, np.uint32)
    parent = np.empty(len(order), np.uint32)
    by_shard = np.split(numbers, np.cumsum([len(found) for found, _ in shards])[:-1])

    def paint(shard: int) -> None:
        substrings.paint(*shards[shard], by_shard[shard], longest, parent)

    thread_each(paint, range(len(shards)), threads)
    places = np.concatenate([positions[found["low"]] for found, positions in shards])
    lattice = Lattice(words.offsets, longest, parent, column("length")[order].astype(np.uint32))
    starts = places[order].astype(np.int64)
    return Candidates(lattice.length, weights[order] / ONCE, words.data, starts), lattice
