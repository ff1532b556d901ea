"""Writing output so that a failure, a kill or a second writer leaves nothing half written."""

import errno
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from hf_unigram.base.errors import UnigramError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath, *, folder: bool) -> None:
    """Refuse, before any long work, a place where its result could not be saved."""
    _check_replaceable(path, folder=folder)
    target = Path(path).absolute()
    try:
        tempfile.TemporaryFile(dir=_nearest(target if folder else target.parent)).close()
    except OSError as error:
        reason = error.strerror
        raise UnigramError(f"cannot write to {path}: {reason}; choose another output") from None


@contextmanager
def staged_folder(path: StrPath) -> Iterator[Path]:
    """Yields an empty folder. If all goes well its files move into `path`, beside any others."""
    check_writable(path, folder=True)
    target = Path(path).absolute()
    home = _nearest(target)
    stage = home / f".hf-unigram-{os.urandom(8).hex()}"
    stage.mkdir()
    try:
        yield stage
        for file in stage.iterdir():
            _check_replaceable(target / file.name, folder=False)
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        target.parent.mkdir(parents=True, exist_ok=True)
        if not target.exists():
            try:
                stage.rename(target)
                return
            except OSError:
                if not target.is_dir():  # else another run has just made it
                    raise
        with _locked(target):
            for file in sorted(stage.iterdir()):
                file.replace(target / file.name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, f"No room to write in {path}; free some space") from None
        raise
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def staged_file(path: StrPath) -> Iterator[Path]:
    """Yields a place to write to, which becomes `path` if all goes well."""
    if Path(path).is_char_device() or Path(path).is_fifo() or str(path).startswith("/dev/std"):
        yield Path(path)  # such as /dev/null, which must not be replaced
        return
    check_writable(path, folder=False)
    with staged_folder(Path(path).parent) as stage:
        yield stage / Path(path).name


def write_files(folder: Path, files: Mapping[str, str]) -> None:
    for name, text in files.items():
        (folder / name).write_bytes(text.encode())


def _check_replaceable(path: StrPath, *, folder: bool) -> None:
    target = Path(path)
    if target.exists() and target.is_dir() != folder:
        raise UnigramError(f"{path} is a {'file' if folder else 'folder'}; choose another output")
    if target.is_file() and not os.access(target, os.W_OK):
        raise UnigramError(f"{path} is read-only; choose another output")


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps two runs' files from mixing, where the system can lock a folder."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    handle = os.open(folder, os.O_RDONLY)
    try:
        with suppress(OSError):  # some network file systems cannot
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield
    finally:
        os.close(handle)
