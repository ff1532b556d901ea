"""Numba's cache of compiled kernels, made safe to lose: what is damaged is compiled again."""

import contextlib
import pickle
import zlib
from pathlib import Path
from typing import Any, ClassVar

from numba.core import caching, serialize

from hf_unigram.base.staging import probe


class _Probing:
    """Numba tries a folder with `tempfile`, which can hang on Windows. See `probe`."""

    def ensure_cache_path(self: Any) -> None:
        folder = Path(self.get_cache_path())
        folder.mkdir(parents=True, exist_ok=True)
        probe(folder)


class _Checksummed(caching.CompileResultCacheImpl):
    """Without a checksum, a changed byte of machine code would be run."""

    _locator_classes: ClassVar = [
        type(locator.__name__, (_Probing, locator), {})
        for locator in caching.CompileResultCacheImpl._locator_classes
    ]

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if zlib.crc32(content) != checksum:
            return None
        return super().rebuild(context, pickle.loads(content))


class KernelCache(caching.FunctionCache):
    _impl_class = _Checksummed

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba's own first starts its compiler, which imports SciPy and is slow."""
        try:
            compiled = self._load_overload(signature, context)
        except Exception:  # unpickling a damaged file can raise anything
            with contextlib.suppress(OSError):
                self.flush()
            return None
        # Two processes that compile different signatures at once can choose the same file name.
        return compiled if compiled and compiled.signature.args == signature else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # The disk may be full, or a damaged index read-only. The kernel runs all the same.
        with contextlib.suppress(Exception):
            super().save_overload(signature, compiled)
