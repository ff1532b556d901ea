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
from numba.core.registry import CPUDispatcher, cpu_target
from numba.extending import register_jitable
from numpy.typing import NDArray

from hf_unigram.base.kernel_cache import KernelCache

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
        # Numba registers timers, which all threads share, before it takes this lock itself.
        with global_compiler_lock:
            return super().compile(signature)


def _start_numba() -> None:
    """Do now what Numba would leave to the first kernel call, where it is not safe on threads.

    That is loading its extensions and registries, and importing what it needs to tell an
    argument's type. Python runs a module once, and any other thread that imports it waits.
    """
    with global_compiler_lock:
        cpu_target.target_context.refresh()
        numba.typeof((np.empty(0), ONE, 0, 0.0))
    if hasattr(os, "register_at_fork"):  # a child would inherit the lock, but not its holder
        os.register_at_fork(
            before=global_compiler_lock.acquire,
            after_in_parent=global_compiler_lock.release,
            after_in_child=global_compiler_lock.release,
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
