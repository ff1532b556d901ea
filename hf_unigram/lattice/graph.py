"""The lattice of all segmentations, in one number per position."""

from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array, kernel

NO_PIECE = 0xFFFFFFFF
# Characters in a segment. It bounds EM's buffers, and lets a sample take part of a long word.
MAX_SEGMENT = 1024


@dataclass(slots=True)
class Lattice:
    """The edges from position i are `longest[i]`, its parent, that one's parent, and so on.

    Every position but a word's END has at least one edge, of length 1.
    """

    offsets: Array  # int64 (words + 1,), into the positions, each word's END included
    longest: Array  # uint32 (positions,): the longest piece that starts here, or NO_PIECE
    parent: Array  # uint32 (pieces,): the piece's longest proper prefix that is one, or NO_PIECE
    length: Array  # uint32 (pieces,), in symbols

    @property
    def arrays(self) -> tuple[Array, Array, Array]:
        return self.longest, self.parent, self.length


def renumber(parent: Array, kept: Array) -> Array:
    """For each piece, the place in `kept` of its longest prefix that is kept, itself included."""
    new = np.full(len(parent) + 1, NO_PIECE, np.uint32)  # the spare item answers for NO_PIECE
    new[kept] = np.arange(len(kept))
    lost = np.flatnonzero((new[:-1] == NO_PIECE) & (parent != NO_PIECE))
    ancestors = parent[lost]
    while len(lost):
        new[lost] = new[ancestors]
        ancestors = parent[ancestors]
        climbing = (new[lost] == NO_PIECE) & (ancestors != NO_PIECE)
        lost, ancestors = lost[climbing], ancestors[climbing]
    return new


def looked_up(numbers: Array, table: Array) -> Array:
    """Replace uint32 numbers by their items in `table`, whose last item answers for NO_PIECE."""
    _look_up(numbers, table)
    return numbers


@kernel
def _look_up(numbers: Array, table: Array) -> None:
    """NumPy's `take` would first copy the numbers to 64 bits."""
    last = np.uint32(len(table) - 1)
    for index in range(len(numbers)):
        numbers[index] = table[min(numbers[index], last)]
