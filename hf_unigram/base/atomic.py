"""Writing output so that a failure, a kill or a second writer leaves nothing half written."""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.extensions import check_folder_name
from hf_unigram.base.staging import locked, new_stage, probe

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath, *, folder: bool) -> None:
    """Refuse, before any long work, a place where its result could not be saved."""
    if folder:
        check_folder_name(path)
    _check_place(path, folder=folder)


def _check_place(path: StrPath, *, folder: bool) -> None:
    if re.match(r"\w\w+:[/\\]", str(path)):  # pathlib has made one slash of a URL's two
        raise UnigramError("the output is a URL; give a local path, and upload the result")
    _check_replaceable(path, folder=folder)
    target = Path(path).absolute()
    try:
        probe(_nearest(target if folder else target.parent))
    except OSError as error:
        reason = error.strerror
        raise UnigramError(f"cannot write to {path}: {reason}; choose another output") from None


@contextmanager
def staged_folder(path: StrPath, renames: Iterable[tuple[Path, Path]] = ()) -> Iterator[Path]:
    """Yields an empty folder. If all goes well its files move into `path`, beside any others.

    `renames` moves files that are there already, as part of the same step.
    """
    _check_place(path, folder=True)
    target = Path(path).absolute()
    try:
        with new_stage(_nearest(target)) as stage:
            yield stage
            _publish(stage, target, renames)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise OSError(error.errno, f"No room to write in {path}; free some space") from None
        raise


def _publish(stage: Path, target: Path, renames: Iterable[tuple[Path, Path]]) -> None:
    files = sorted(file for file in stage.rglob("*") if file.is_file())
    moves = [(file, target / file.relative_to(stage)) for file in files]
    for file, place in moves:
        _check_replaceable(place.parent, folder=True)
        _check_replaceable(place, folder=False)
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
    with locked(target):
        for file, place in (*renames, *moves):
            place.parent.mkdir(parents=True, exist_ok=True)
            file.replace(place)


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
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(text.encode())


def _check_replaceable(path: StrPath, *, folder: bool) -> None:
    target = Path(path)
    if target.exists() and target.is_dir() != folder:
        raise UnigramError(f"{path} is a {'file' if folder else 'folder'}; choose another output")
    if target.is_file() and not os.access(target, os.W_OK):
        raise UnigramError(f"{path} is read-only; choose another output")


def _nearest(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if place.exists())
