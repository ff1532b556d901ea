"""Progress, warnings and errors on standard error. Text from users is never sent raw."""

import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hf_unigram.base.errors import UnigramWarning, printable

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

logger = logging.getLogger("hf_unigram")
_SECONDS_BETWEEN_LINES = 5.0


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def fail(message: str, status: int = 1) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return status


@contextmanager
def reporting(*, quiet: bool) -> Iterator[None]:
    """Show the library's log while a command runs. Warnings show even when it is quiet."""
    handler = _Bars() if sys.stderr.isatty() else _Lines()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.WARNING if quiet else logging.DEBUG)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", UnigramWarning)
            warnings.showwarning = lambda message, *_, **__: logger.warning("warning: %s", message)
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        handler.close()


class _Lines(logging.Handler):
    """For a pipe or a log file: every round, and reading only now and then."""

    def __init__(self) -> None:
        super().__init__()
        self._last = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        reading = getattr(record, "progress", [""])[0] == "Reading"
        if not reading or time.monotonic() - self._last > _SECONDS_BETWEEN_LINES:
            print(printable(record.getMessage()), file=sys.stderr, flush=True)
            self._last = time.monotonic()


class _Bars(logging.Handler):
    """For a terminal: one bar, which gives way to any other message."""

    _bar: "Progress | None" = None

    def emit(self, record: logging.LogRecord) -> None:
        message = printable(record.getMessage())
        progress: Any = getattr(record, "progress", None)
        if progress is None:
            self._stop()
            print(message, file=sys.stderr, flush=True)
            return
        _, done, total = progress
        bar = self._bar or self._start()
        bar.update(bar.task_ids[0], description=message, completed=done, total=total)

    def close(self) -> None:
        self._stop()
        super().close()

    def _start(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn

        columns = BarColumn(24), TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        )
        self._bar.add_task("", total=None)
        self._bar.start()
        return self._bar

    def _stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None
