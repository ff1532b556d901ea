"""How our kernels are compiled.

Kernels never allocate, so Numba's reference counting is off (`_nrt`): it costs compile time, and
an atomic operation for every array handed to a helper. They release the GIL and run on ordinary
threads, because `parallel=True` kills forked workers.
"""

import contextlib
import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable
from numpy.typing import NDArray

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
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in every process
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def helper(function: Function) -> Function:
    """Let kernels call a function. It is compiled, and cached, as part of each caller."""
    return cast(Function, register_jitable(forceinline=True, **_OPTIONS)(function))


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
