"""A double-array trie over symbols, for finding the pieces of a finished vocabulary in text."""

from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import END
from hf_unigram.lattice.graph import NO_PIECE, Lattice

# The child of node n by a letter is node `base + letter`, provided that its `owner` is n.
NODE = np.dtype([("base", np.uint32), ("owner", np.uint32)])
ROOT = 0
_FREE = 0xFFFFFFFF
_OTHER, _STOP, _FIRST_LETTER = range(3)  # letters for unlisted symbols, and for END


@dataclass(slots=True)
class Trie:
    """Its last piece is the unknown character: it stands for any symbol that is not a piece."""

    letters: Array  # uint32 (symbols,): small numbers for the symbols, the commonest first
    nodes: Array  # NODE (nodes,)
    scores: Array  # float64 (nodes,): -inf where no piece ends. Apart, so that nodes stay small.
    piece: Array  # uint32 (nodes,): the longest piece on the way to this node
    parent: Array  # uint32 (pieces + 1,), as in Lattice
    length: Array  # uint32 (pieces + 1,)

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.letters, self.nodes, self.piece, self.length

    def match(self, words: Ragged) -> Lattice:
        longest = np.empty(len(words.data), np.uint32)
        match_pieces(words.data, self.letters, self.nodes, self.piece, longest)
        return Lattice(words.offsets, longest, self.parent, self.length)


def build_trie(pieces: Ragged, scores: Array) -> Trie:
    """`scores` has one item more than `pieces`, for the unknown character.

    Empty pieces are left out. Of equal pieces the last counts.
    """
    unknown = len(pieces)
    length = np.append(np.diff(pieces.offsets) - 1, 1).astype(np.uint32)
    letters, alphabet = _number_letters(pieces.data)
    spelled = letters[pieces.data]
    # Nodes are numbered level by level. Every letter has a node under the root, piece or not.
    first = np.delete(np.arange(alphabet), _STOP)
    uppers, edges = [np.zeros(len(first) + 1, np.int64)], [np.append(0, first)]
    ending = [np.full(len(first) + 1, unknown, np.uint32)]
    parent = np.full(unknown + 1, NO_PIECE, np.uint32)
    active = np.flatnonzero(length[:-1])
    local = np.searchsorted(first, spelled[pieces.offsets[active]]) + 1
    level_start, depth = 0, 1
    while len(active):
        done = length[active] == depth
        if depth > 1:
            parent[active[done]] = ending[-1][local[done]]
        ending[-1][local[done]] = active[done]
        active, local = active[~done], local[~done]
        keys = local * alphabet + spelled[pieces.offsets[active] + depth]
        keys, local = np.unique(keys, return_inverse=True)
        uppers.append(level_start + keys // alphabet)
        edges.append(keys % alphabet)
        level_start += len(ending[-1])
        ending.append(ending[-1][keys // alphabet])
        depth += 1
    depths = np.repeat(np.arange(1, len(ending) + 1), [len(level) for level in ending])
    best = np.concatenate(ending)
    nodes, places = _lay_out(np.concatenate(uppers), np.concatenate(edges), alphabet)
    node_scores = np.full(len(nodes), -np.inf)
    node_scores[places] = np.where(length[best] == depths, scores[best], -np.inf)
    piece = np.full(len(nodes), NO_PIECE, np.uint32)
    piece[places[1:]] = best[1:]
    return Trie(letters, nodes, node_scores, piece, parent, length)


def _number_letters(codes: Array) -> tuple[Array, int]:
    present, counts = np.unique(codes[codes != END], return_counts=True)
    letters = np.zeros(max(END, int(present.max(initial=0))) + 1, np.uint32)
    letters[present[np.argsort(-counts, kind="stable")]] = _FIRST_LETTER + np.arange(len(present))
    letters[END] = _STOP
    return letters, _FIRST_LETTER + len(present)


def _lay_out(uppers: Array, edges: Array, alphabet: int) -> tuple[Array, Array]:
    """Place a tree's nodes, sorted by upper node and letter. Returns the array and their places."""
    families = np.searchsorted(uppers[1:], np.arange(len(uppers) + 1)) + 1
    places = np.zeros(len(uppers), np.int64)
    size = 2 * (len(uppers) + alphabet)
    while True:
        nodes = np.zeros(size, NODE)
        nodes["owner"] = _FREE
        taken = np.zeros(size, np.bool_)
        if _place(families, edges, alphabet, np.ones(64, np.int64), taken, nodes, places):
            return nodes[: places.max() + alphabet + 1].copy(), places
        size *= 2


@helper
def _first_fit(letters: Array, taken: Array, start: int, stop: int) -> int:
    """The first place from `start` on for the first letter, such that all letters' are free."""
    for place in range(max(start, letters[0] + 1), stop):
        fitted = 0
        while fitted < len(letters) and not taken[place + letters[fitted] - letters[0]]:
            fitted += 1
        if fitted == len(letters):
            return place
    return -1


@kernel
def _place(
    families: Array,
    edges: Array,
    alphabet: int,
    resume: Array,
    taken: Array,
    nodes: Array,
    places: Array,
) -> bool:
    """Returns False if `nodes` is too short. A search resumes where the last of its size ended."""
    for upper in range(len(places)):
        letters = edges[families[upper] : families[upper + 1]]
        if len(letters) == 0:
            continue
        size = min(len(letters), len(resume) - 1)
        place = resume[size] = _first_fit(letters, taken, resume[size], len(nodes) - 2 * alphabet)
        if place < 0:
            return False
        base = nodes[places[upper]]["base"] = place - letters[0]
        for child in range(len(letters)):
            places[families[upper] + child] = base + letters[child]
            taken[base + letters[child]] = True
            nodes[base + letters[child]]["owner"] = places[upper]
    return True


@helper
def step(nodes: Array, node: np.uint32, letter: np.uint32) -> tuple[np.uint32, bool]:
    """The child of `node` by `letter`, and whether there is one."""
    child = np.uint32(nodes[node]["base"] + letter)
    return child, nodes[child]["owner"] == node


@helper
def dead_end(nodes: Array) -> np.uint32:
    """A node with no piece and no children. The last one is always such a spare."""
    return np.uint32(len(nodes) - 1)


@kernel
def match_pieces(codes: Array, letters: Array, nodes: Array, piece: Array, longest: Array) -> None:
    for start in range(len(codes)):
        node, end = np.uint32(ROOT), start
        while True:
            child, found = step(nodes, node, letters[codes[end]])
            if not found:
                break
            node, end = child, end + 1
        longest[start] = piece[node]
