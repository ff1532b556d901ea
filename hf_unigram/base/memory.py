"""How the memory budget is shared out. Nothing that shapes a model depends on the threads."""

import contextlib
import math
import os
import re
from dataclasses import dataclass
from pathlib import Path

from hf_unigram.base.errors import UnigramError

DEFAULT = 2_000_000_000
MINIMUM = 300_000_000
_RESERVED = 240_000_000  # Python, Numba, Arrow and blocks of text on their way
_BYTES_A_POSITION = 42  # text, lattice and sorted suffixes, and two threads' searches
_BYTES_A_SEARCH = 13  # for each position, in each thread that searches for substrings
_OWN_GROUPS = Path("/proc/self/cgroup")
_CGROUP_LIMITS = ("/sys/fs/cgroup{}/memory.max", "/sys/fs/cgroup/memory{}/memory.limit_in_bytes")


@dataclass(frozen=True)
class Budget:
    total: int

    @classmethod
    def parse(cls, size: str | None) -> "Budget":
        if size is None:
            return cls(max(MINIMUM, min(DEFAULT, machine_memory() * 3 // 4)))
        total = parse_size(size, "max_memory")
        if total < MINIMUM:
            raise UnigramError(f"max_memory must be at least {MINIMUM // 10**6}MB, not {size}")
        return cls(total)

    @property
    def tally(self) -> int:
        """Bytes for one tally's tables. Larger ones would be no quicker than spilling."""
        return (self.total - _RESERVED) // 10

    @property
    def positions(self) -> int:
        """How many characters of distinct words EM can hold."""
        return min((self.total - _RESERVED) // _BYTES_A_POSITION, 1 << 30)

    @property
    def reading(self) -> int:
        """Bytes for what a reader must hold whole, such as one record with all its copies."""
        return (self.total - _RESERVED) * 15 // 16

    def check_reading(self, size: int, what: str) -> None:
        if size > self.reading:
            needed = math.ceil((_RESERVED + size * 16 / 15) / 1e7) * 10
            raise UnigramError(
                f"{what} must be read whole, which does not fit in {self.total // 10**6}MB; "
                f"pass --max-memory {needed}MB, or write the file in smaller parts"
            )

    def searches(self, positions: int) -> int:
        """How many threads can search for substrings at once."""
        spare = max(0, self.positions - positions) * _BYTES_A_POSITION
        return 2 + spare // (_BYTES_A_SEARCH * positions + 1)


UNLIMITED = Budget(1 << 62)


def parse_size(size: str, name: str) -> int:
    match = re.fullmatch(r"(\d{1,30}(?:\.\d+)?) *(?:([kmgt])(i?))?b?", size.strip().lower())
    if not match:
        raise UnigramError(f"{name} must be a size such as 2GB or 512MiB, not {size!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))


def machine_memory() -> int:
    """Physical memory, or the limit of a container or batch job if that is lower."""
    limits = [1 << 62]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    groups = [Path("/")]
    with contextlib.suppress(OSError):
        groups += [Path(line.split(":", 2)[2]) for line in _OWN_GROUPS.read_text().splitlines()]
    for group in {outer for inner in groups for outer in (inner, *inner.parents)}:
        for pattern in _CGROUP_LIMITS:
            with contextlib.suppress(OSError, ValueError):  # absent, or "max"
                limits.append(int(Path(pattern.format(group)).read_text()))
    return min(limits)
