"""Tokens to a model's rows: truncation, overflow and the template, for single texts and pairs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, ranges

# A template's slots hold token ids, or these for the two sides of an example.
FIRST, SECOND = ~0, ~1


@dataclass(frozen=True)
class Truncation:
    """With `overflow`, what is cut off goes into further rows that overlap by `stride` ids."""

    max_length: int  # the template included
    from_left: bool = False
    overflow: bool = False
    stride: int = 0
    only: int | None = None  # the side of a pair to cut, 0 or 1; by default, the longer first


@dataclass(slots=True)
class Layout:
    """Where each slot of each row is found: among the tokens, or after them, in the template."""

    starts: Array  # int64 (rows, slots)
    ends: Array
    origins: Array  # int64 (rows,): each row's example
    windows: Array  # int64 (rows, sides): 0 for what truncation keeps, then 1, 2... for overflow

    def rows(self, tokens: Array, template: Array) -> Ragged:
        """`template` has an item for each slot, of the same type as `tokens`."""
        parts = Ragged(np.concatenate([tokens, template]), self.starts.ravel(), self.ends.ravel())
        data, offsets = parts.pack()
        return Ragged.from_offsets(data, offsets[:: len(template)].copy())

    def spread(self, values: Array) -> Array:
        """A value for each token, from one for each slot: shape (slots,) or (rows, slots)."""
        return np.broadcast_to(values, self.starts.shape).repeat((self.ends - self.starts).ravel())

    def firsts(self) -> Array:
        """Where in the rows each slot that is not empty starts."""
        lengths = (self.ends - self.starts).ravel()
        firsts: Array = (lengths.cumsum() - lengths)[lengths > 0]
        return firsts


def lay_out(tokens: Ragged, slots: Sequence[int], truncation: Truncation | None) -> Layout:
    """`tokens` has a row for each side of each example."""
    template = np.array(slots)
    sides, is_text = 1 + (SECOND in slots), template < 0
    starts, ends = tokens.starts.reshape(-1, sides), tokens.ends.reshape(-1, sides)
    origins, windows = np.arange(len(starts)), np.zeros_like(starts)
    if truncation is not None:
        lengths = ends - starts
        kept = _kept(lengths, truncation.max_length - int((~is_text).sum()), truncation.only)
        if truncation.overflow:
            origins, windows = _overflow(lengths, kept, truncation.stride)
            starts, ends, kept = starts[origins], ends[origins], kept[origins]
        shift = windows * (kept - truncation.stride)
        if truncation.from_left:
            starts, ends = np.maximum(starts, ends - shift - kept), ends - shift
        else:
            starts, ends = starts + shift, np.minimum(ends, starts + shift + kept)
    slot_starts = np.tile(len(tokens.data) + np.arange(len(slots)), (len(starts), 1))
    slot_ends = slot_starts + 1
    slot_starts[:, is_text] = starts[:, ~template[is_text]]
    slot_ends[:, is_text] = ends[:, ~template[is_text]]
    return Layout(slot_starts, slot_ends, origins, windows)


def _kept(lengths: Array, room: int, only: int | None) -> Array:
    """How many tokens of each side fit in a row, shape (examples, sides)."""
    if room < 0:
        raise UnigramError(f"max_length has no room for the template; raise it by at least {-room}")
    if only is not None:
        kept, excess = lengths.copy(), (lengths.sum(axis=1) - room).clip(min=0)
        if only >= lengths.shape[1] and excess.any():
            raise UnigramError("truncation='only_second' needs pairs; use truncation=True")
        kept[:, only : only + 1] -= excess[:, None]
        if (kept[excess > 0, only : only + 1] <= 0).any():
            raise UnigramError("one side of a pair fills max_length; raise it, or truncate both")
        return kept
    if lengths.shape[1] == 1:
        return lengths.clip(max=room)
    # Each side may have half of the room, and whatever the other leaves. An odd token is the
    # longer side's, or else the second's.
    first_is_longer = lengths[:, 0] > lengths[:, 1]
    halves = room // 2 + room % 2 * np.column_stack([first_is_longer, ~first_is_longer])
    shared: Array = np.minimum(lengths, np.maximum(halves, room - lengths[:, ::-1]))
    return shared


def _overflow(lengths: Array, kept: Array, stride: int) -> tuple[Array, Array]:
    """Each row's example, and its window on each side. Each meets all of the other side's."""
    steps = np.where(kept < lengths, kept - stride, 1)
    if (steps <= 0).any():
        raise UnigramError("stride leaves no room for new tokens; lower it, or raise max_length")
    counts = 1 - (kept - lengths) // steps
    totals = counts.prod(axis=1)
    origins = np.repeat(np.arange(len(lengths)), totals)
    numbers = ranges(np.zeros_like(totals), totals)
    if lengths.shape[1] == 1:
        return origins, numbers[:, None]
    # In tokenizers' order, the first window's further rows come last.
    seconds, further = counts[origins, 1], np.maximum(totals[origins] - 1, 1)
    numbers = np.where(numbers > 0, (numbers + seconds - 2) % further + 1, 0)
    return origins, np.column_stack(np.divmod(numbers, seconds))
