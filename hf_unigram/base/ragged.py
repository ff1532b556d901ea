"""Rows of unequal length over one flat array: texts, words, symbols or ids."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from hf_unigram.base.intrinsics import WIDE, copy_bytes, prefetch
from hf_unigram.base.jit import Array, Index, kernel

PADDING = 2 * WIDE  # spare items after the last row, so that kernels can read many bytes at a time
_LIST_BLOCK = 1 << 14  # items, few enough to stay in the processor's cache
_AHEAD = 16  # rows that are on their way into the cache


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
        if self._offsets is not None and isinstance(rows, slice) and rows.step is None:
            first, stop, _ = rows.indices(len(self))
            return Ragged.from_offsets(self.data, self._offsets[first : max(first, stop) + 1])
        return Ragged(self.data, self.starts[rows], self.ends[rows])

    @property
    def lengths(self) -> Array:
        return self.ends - self.starts

    @property
    def size(self) -> int:
        """The items in all rows."""
        if self._offsets is None:
            return int(self.ends.sum() - self.starts.sum())
        return int(self._offsets[-1] - self._offsets[0])

    @property
    def reach(self) -> int:
        """No row ends after this."""
        return int(self.ends.max(initial=0) if self._offsets is None else self._offsets[-1])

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
        """Copy the rows end to end. Returns the data and its offsets."""
        groups = np.arange(len(self) + 1)
        packed = self.joined(groups[:-1], groups, self.size)
        return packed.data, packed.offsets

    def joined(self, order: Array, groups: Array, likely_size: int) -> "Ragged":
        """New rows, end to end, of which row i joins the rows `order[groups[i]:groups[i + 1]]`.

        If `likely_size` is too low the work is done twice, and if too high the result holds on to
        the spare room.
        """
        source = read_only(np.ascontiguousarray(self.data).view(np.uint8))
        data, offsets = np.empty(likely_size, self.data.dtype), np.empty(len(groups), np.int64)
        rows, order = (source, self.starts, self.ends), order.astype(np.uint32, copy=False)
        _join_rows(rows, data.itemsize, order, groups, data.view(np.uint8), offsets)
        offsets //= data.itemsize
        if offsets[-1] > likely_size:
            return self.joined(order, groups, offsets[-1])
        return Ragged.from_offsets(data[: offsets[-1]], offsets)

    def to_bytes(self) -> list[bytes]:
        view = self.data.data
        bounds = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [bytes(view[start:end]) for start, end in bounds]

    def to_strings(self) -> list[str]:
        return list(map(bytes.decode, self.to_bytes()))

    def to_lists(self, objects: Array | None = None) -> list[list[Any]]:
        """With `objects[item]` for each item, if given. The rows should lie close together."""
        if self.size > 2 * _LIST_BLOCK and len(runs := list(self.blocks(_LIST_BLOCK))) > 1:
            with no_collection():
                return [row for run in runs for row in self[run]._to_lists(objects)]
        return self._to_lists(objects)

    def _to_lists(self, objects: Array | None) -> list[list[Any]]:
        first = int(self.starts.min(initial=len(self.data)))
        numbers = self.data[first : self.reach]
        items = (numbers if objects is None else objects.take(numbers)).tolist()
        bounds = zip((self.starts - first).tolist(), (self.ends - first).tolist(), strict=True)
        return [items[start:end] for start, end in bounds]

    def blocks(self, size: int) -> Iterator[slice]:
        """Runs of whole rows that hold about `size` items each."""
        reached = np.cumsum(self.lengths + 1) // size
        cuts = np.flatnonzero(np.diff(reached)) + 1
        return (slice(*run) for run in pairwise([0, *cuts.tolist(), len(self)]))


class GrowingRows:
    """Rows end to end, to which more can be added."""

    def __init__(self, kind: Any) -> None:
        self._data, self._offsets, self._count = np.empty(0, kind), np.zeros(1, np.int64), 0

    def __len__(self) -> int:
        return self._count

    @property
    def rows(self) -> Ragged:
        offsets = self._offsets[: self._count + 1]
        return Ragged.from_offsets(self._data[: offsets[-1]], offsets)

    def clear(self) -> None:
        self._count = 0

    def reserve(self, rows: int, items: int) -> None:
        """Make room for so many more."""
        self._data = with_room(self._data, self._offsets[self._count], items)
        self._offsets = with_room(self._offsets, self._count + 1, rows)

    def extend(self, more: Ragged) -> None:
        """`more` must lie end to end."""
        self.reserve(len(more), more.size)
        used, first = self._offsets[self._count], more.offsets[0]
        self._data[used:][: more.size] = more.data[first:][: more.size]
        self._offsets[self._count + 1 :][: len(more)] = more.ends + (used - first)
        self._count += len(more)


@contextmanager
def no_collection() -> Iterator[None]:
    """Lists of ids hold no cycles, yet Python's collector would walk them again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def with_room(array: Array, used: int, more: int) -> Array:
    """`array`, or a larger one that starts alike. Pages that stay untouched cost no memory."""
    if used + more <= len(array):
        return array
    larger = np.empty(3 * used + more, array.dtype)
    larger[:used] = array[:used]
    return larger


def offsets_of(lengths: Array) -> Array:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each row, end to end."""
    offsets = offsets_of(lengths)
    shifts: Array = np.repeat(starts - offsets[:-1], lengths)
    return shifts + np.arange(len(shifts))


def merged(offsets: Array, others: Array) -> Array:
    """Two rising arrays as one, without repeats. `np.union1d` would hash, which is far slower."""
    both = np.sort(np.concatenate([offsets, others]), kind="stable")
    distinct: Array = both[np.diff(both, prepend=-1) != 0]
    return distinct


def concatenate(parts: Sequence[Ragged]) -> Ragged:
    """All rows of at least one part. Whole buffers are copied, so pack sparse parts first."""
    if len(parts) == 1:
        return parts[0]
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
def _join_rows(
    rows: tuple[Array, ...], width: int, order: Array, groups: Array, joined: Array, offsets: Array
) -> None:
    """Works in bytes, `width` to an item. Rows that `joined` cannot hold are only measured."""
    data, starts, ends = rows
    size = offsets[0] = 0
    for group in range(len(groups) - 1):
        for index in range(groups[group], groups[group + 1]):
            if index + 2 * _AHEAD < len(order):
                prefetch(starts, order[Index(index + 2 * _AHEAD)])
                prefetch(data, width * starts[order[Index(index + _AHEAD)]])
            row = order[Index(index)]
            start, length = width * starts[row], width * (ends[row] - starts[row])
            if size + length <= len(joined):
                copy_bytes(data, start, joined, size, length)
            size += length
        offsets[group + 1] = size
