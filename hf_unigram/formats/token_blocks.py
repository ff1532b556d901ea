"""Encoded rows on their way to a token file."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged


class _Rows(Protocol):
    """What it takes to share rows out among shards."""

    hashes: Array | None

    @property
    def lengths(self) -> Array: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice) -> Self: ...


Block = TypeVar("Block", bound=_Rows)


@dataclass(slots=True)
class TokenBlock:
    ids: Ragged  # end to end, with nothing before or after; a null row is empty
    nulls: Array  # bool (rows,)
    kept: Any = None  # an Arrow table of the input's other columns
    hashes: Array | None = None  # uint64 (rows,), of the input

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def lengths(self) -> Array:
        return self.ids.lengths

    def __getitem__(self, rows: slice) -> "TokenBlock":
        offsets = self.ids.offsets[rows.start : rows.stop + 1]
        return TokenBlock(
            Ragged.from_offsets(self.ids.data[offsets[0] : offsets[-1]], offsets - offsets[0]),
            self.nulls[rows],
            None if self.kept is None else self.kept[rows],
            None if self.hashes is None else self.hashes[rows],
        )


def regroup(
    blocks: Iterable[Block], limit: int, sizes: Callable[[Block], Array]
) -> Iterator[Iterator[Block]]:
    """Runs of as many whole rows as fit in `limit`, and at least one.

    Where the blocks begin and end makes no difference to where the runs do.
    """
    for _, run in itertools.groupby(_numbered(blocks, limit, sizes), operator.itemgetter(0)):
        yield map(operator.itemgetter(1), run)


def _numbered(
    blocks: Iterable[Block], limit: int, sizes: Callable[[Block], Array]
) -> Iterator[tuple[int, Block]]:
    number = used = 0
    for block in blocks:
        reached, start = np.append(0, np.cumsum(sizes(block))), 0
        while start < len(block):
            stop = int(np.searchsorted(reached, reached[start] + limit - used, "right")) - 1
            if stop <= start and used:
                number, used = number + 1, 0
                continue
            stop = max(stop, start + 1)
            yield number, block[start:stop]
            used, start = used + int(reached[stop] - reached[start]), stop


@dataclass
class Totals:
    """Counts the blocks that pass, for a message."""

    rows: int = 0
    ids: int = 0

    def add(self, block: Block) -> Block:
        self.rows, self.ids = self.rows + len(block), self.ids + int(block.lengths.sum())
        return block

    def __str__(self) -> str:
        return f"{self.rows:,} texts, {self.ids:,} tokens"
