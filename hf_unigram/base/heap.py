"""Making glibc's allocator give freed memory back. Other systems' allocators do so unasked."""

import ctypes
import sys

_M_ARENA_MAX = -8


def release_freed() -> None:
    """Call it between stages, whose arrays are of other sizes and cannot reuse the gaps."""
    _call("malloc_trim", 0)


def use_one_heap() -> None:
    """Each thread's own heap would keep tens of MB. Only a process of our own may change that."""
    _call("mallopt", _M_ARENA_MAX, 1)


def _call(name: str, *arguments: int) -> None:
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), name):
        getattr(library, name)(*arguments)
