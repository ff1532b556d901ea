"""Hidden folders in which output is prepared, and the locks that tell whose run is still alive."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_PREFIX = ".hf-unigram-"
_OWNER = "owner"  # locked while its run lives; it holds the name of that run's machine
_ABANDONED_AFTER = 24 * 3600  # seconds without a write


def probe(folder: Path) -> None:
    """Raise OSError unless a file can be made here.

    Not with `tempfile`: on Windows, it answers a refusal by trying two billion other names.
    """
    path = _unused_name(folder)
    path.touch(exist_ok=False)
    path.unlink()


@contextmanager
def new_stage(home: Path) -> Iterator[Path]:
    """Yields an empty folder inside `home`. It goes at the end or, after a kill, in a later run."""
    for place in (home, home.parent):  # before `home` existed, its stages lay beside it
        _clear_abandoned(place)
    stage = _unused_name(home)
    try:
        stage.mkdir()
        with (stage / _OWNER).open("wb", buffering=0) as owner:
            if try_lock(owner):
                owner.write(platform.node().encode())
            (stage / "files").mkdir()
            yield stage / "files"
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def try_lock(file: IO[bytes]) -> bool | None:
    """Lock a file until it is closed. False if another run has it; None where locks do not work."""
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        return None
    return True


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keeps two runs' files from mixing, where the system can lock a folder."""
    if sys.platform == "win32":
        yield
        return
    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)


def _unused_name(folder: Path) -> Path:
    return folder / f"{_PREFIX}{os.urandom(8).hex()}"


def _clear_abandoned(home: Path) -> None:
    with suppress(OSError):
        for stage in home.glob(_PREFIX + "[0-9a-f]" * 16):
            with suppress(OSError):  # it has just gone, or is another user's
                if _is_abandoned(stage):
                    shutil.rmtree(stage)


def _is_abandoned(stage: Path) -> bool:
    """Another machine's lock may not show here, so its stage must have been idle for long too."""
    with suppress(FileNotFoundError), (stage / _OWNER).open("rb+") as owner:
        if machine := owner.read():  # else its run has yet to take the lock, or cannot
            if not try_lock(owner):
                return False
            if machine == platform.node().encode():
                return True
    last_write = max(path.stat().st_mtime for path in (stage, *stage.rglob("*")))
    return time.time() - last_write > _ABANDONED_AFTER
