"""Rows of unequal length over one flat array: texts, words, symbols or ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, kernel

PADDING = 16  # spare items after the last row, so that a word's first 16 bytes can always be read


@dataclass(slots=True)
class Ragged:
    """Row `i` is `data[starts[i]:ends[i]]`. Rows may skip data, share it, or come in any order."""

    data: Array
    starts: Array  # int64
    ends: Array  # int64
    _offsets: Array | None = None

    @classmethod
    def from_offsets(cls, data: Array, offsets: Array) -> "Ragged":
        return cls(data, offsets[:-1], offsets[1:], offsets)

    @classmethod
    def from_text(cls, text: bytes) -> "Ragged":
        return cls.from_offsets(np.frombuffer(text, np.uint8), np.array((0, len(text)), np.int64))

    @classmethod
    def from_bytes(cls, rows: Sequence[bytes]) -> "Ragged":
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return cls.from_offsets(np.frombuffer(b"".join(rows), np.uint8), offsets_of(lengths))

    @classmethod
    def from_strings(cls, rows: Sequence[str]) -> "Ragged":
        return cls.from_bytes(list(map(str.encode, rows)))

    @classmethod
    def from_lists(cls, rows: Sequence[Sequence[int]]) -> "Ragged":
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        return cls.from_offsets(
            np.fromiter(chain.from_iterable(rows), np.int32, offsets[-1]), offsets
        )

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: Array | slice) -> "Ragged":
        return Ragged(self.data, self.starts[rows], self.ends[rows])

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    @property
    def offsets(self) -> Array:
        """Shape (rows + 1,). Only rows that lie end to end have them: see `packed`."""
        assert self._offsets is not None
        return self._offsets

    def packed(self) -> "Ragged":
        """A copy whose rows lie end to end."""
        return Ragged.from_offsets(*self.pack())

    def framed(self, before: Sequence[int], after: Sequence[int]) -> "Ragged":
        """Each row between `before` and `after`."""
        if not before and not after:
            return self
        head = np.full(len(self), len(self.data))
        tail = head + len(before)
        thirds = Ragged(
            np.concatenate([self.data, np.array([*before, *after], self.data.dtype)]),
            np.column_stack([head, self.starts, tail]).ravel(),
            np.column_stack([tail, self.ends, tail + len(after)]).ravel(),
        )
        data, offsets = thirds.pack()
        return Ragged.from_offsets(data, offsets[::3].copy())

    def replaced(self, mask: Array, rows: "Ragged") -> "Ragged":
        """With `rows` in the places where `mask` is set."""
        order = np.arange(len(self))
        order[mask] = len(self) + np.arange(len(rows))
        return concatenate([self, rows])[order]

    def pack(self) -> tuple[Array, Array]:
        """Copy the rows end to end. Returns the data and its offsets, shape (rows + 1,)."""
        offsets = offsets_of(self.lengths)
        packed = np.empty(offsets[-1], self.data.dtype)
        _copy_rows(read_only(self.data), self.starts, self.ends, packed)
        return packed, offsets

    def to_bytes(self) -> list[bytes]:
        view = self.data.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [bytes(view[start:end]) for start, end in bounds]

    def to_lists(self) -> list[list[int]]:
        """For rows that lie close together, since all between them is converted too."""
        first = int(self.starts.min(initial=len(self.data)))
        items = self.data[first : self.ends.max(initial=0)].tolist()
        bounds = zip((self.starts - first).tolist(), (self.ends - first).tolist(), strict=True)
        return [items[start:end] for start, end in bounds]

    def blocks(self, size: int) -> Iterator[slice]:
        """Runs of whole rows that hold about `size` items each."""
        reached = np.cumsum(self.lengths + 1) // size
        cuts = np.flatnonzero(np.diff(reached)) + 1
        return (slice(*run) for run in pairwise([0, *cuts.tolist(), len(self)]))


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each row, end to end."""
    offsets = offsets_of(lengths)
    shifts: Array = np.repeat(starts - offsets[:-1], lengths)
    return shifts + np.arange(len(shifts))


def concatenate(parts: Sequence[Ragged]) -> Ragged:
    """All rows of at least one part. Whole buffers are copied, so pack sparse parts first."""
    shifts = offsets_of(np.array([len(part.data) for part in parts]))
    shifted = list(zip(parts, shifts, strict=False))
    return Ragged(
        np.concatenate([part.data for part in parts]),
        np.concatenate([part.starts + shift for part, shift in shifted]),
        np.concatenate([part.ends + shift for part, shift in shifted]),
    )


def read_only(data: Array) -> Array:
    """Numba compiles once for writable arrays and again for others; text arrives as both."""
    if data.flags.writeable:
        data = data.view()
        data.flags.writeable = False
    return data


@kernel
def _copy_rows(data: Array, starts: Array, ends: Array, packed: Array) -> None:
    size = Index(0)
    for row in range(len(starts)):
        position, end = Index(starts[row]), Index(ends[row])
        while position < end:
            packed[size] = data[position]
            position += ONE
            size += ONE
