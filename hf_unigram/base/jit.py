"""How our kernels are compiled.

Kernels never allocate, so Numba's reference counting is off (`_nrt`): it costs compile time, and
an atomic operation for every array handed to a helper. They release the GIL and run on ordinary
threads, because `parallel=True` kills forked workers.
"""

import contextlib
import logging
import os
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable
from numpy.typing import NDArray

from hf_unigram.base.kernel_cache import KernelCache
from hf_unigram.base.threads import importing

Array = NDArray[Any]
# Hot loops index with unsigned numbers: a signed one costs a test for wrapping round. Numba makes
# a float of signed plus unsigned, hence ONE.
Index = np.uint64
ONE = Index(1)
Function = TypeVar("Function", bound=Callable[..., Any])

logger = logging.getLogger(__name__)
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result on disk."""
    options = {"nopython": True, "nogil": True, **_OPTIONS}
    with global_compiler_lock:  # another thread may be compiling, and reading Numba's registries
        return cast(Function, _Kernel(function, targetoptions=options))


def helper(function: Function) -> Function:
    """Let kernels call a function. It is compiled, and cached, as part of each caller."""
    with global_compiler_lock:
        return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


class _Kernel(CPUDispatcher):
    def __init__(self, function: Any, **settings: Any) -> None:
        super().__init__(function, **settings)
        with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
            self._cache = KernelCache(function)

    def compile(self, signature: Any) -> Any:
        # Numba registers timers, which all threads share, before it takes its lock itself.
        with importing, global_compiler_lock:
            return super().compile(signature)

    def _compilation_chain_init_hook(self) -> None:
        """Here Numba would load other packages' extensions, with no lock. Compiling does it too."""


def _start_numba() -> None:
    """Telling an argument's type takes no lock, so what that imports must be imported now."""
    numba.typeof((np.empty(0), ONE, 0, 0.0))
    # A forked child would inherit a lock, but not its holder. The last named is taken first.
    for lock in (global_compiler_lock, importing) if hasattr(os, "register_at_fork") else ():
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )


class _CompileNotice(event.Listener):
    """Explains, once, the pause of a first run."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].__module__.startswith("hf_unigram"):
            self.given = True
            logger.info("Compiling kernels. This takes a few seconds, on first use only.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
_start_numba()
