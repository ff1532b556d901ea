"""The bytes at a location: a path, standard input, a URL, or a chain such as zip://a::b.zip."""

import io
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, Any

from hf_unigram.base.errors import MissingFileError, UnigramError, first_line, raise_alone
from hf_unigram.base.redaction import redact_url
from hf_unigram.corpus.readers.compression import DECOMPRESSORS

STDIN = "-"
_CACHE_BEFORE_WEB = r"(?i)^(?:(?:simple|file|block)cache(?:://)?::)+(?=https?://)"
_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n(oid|ext-)")
_HEAD = 64


class LfsPointerError(UnigramError):
    pass


def is_url(location: str) -> bool:
    return "://" in location


def web_address(location: str) -> str | None:
    """The http(s) URL, if that is what this is. We read it once, so it needs no cache."""
    address = re.sub(_CACHE_BEFORE_WEB, "", location)
    return address if address.lower().startswith(("http://", "https://")) else None


def name_of(location: str) -> str:
    """The file's own name, which in a chain is in the first link that has a path."""
    if is_url(location):
        links = re.split(r"::(?![\da-f:]*\])", redact_url(location))  # but not an IPv6 address's
        location = next((link for link in links if re.search("://.", link)), links[-1])
    return PurePosixPath(location.replace("\\", "/")).name


def compression_of(location: str) -> str:
    suffix = PurePosixPath(name_of(location).lower()).suffix
    return suffix if suffix in DECOMPRESSORS else ""


class Mount:
    """The fsspec file system behind a URL. All the files found in it share one."""

    def __init__(self, url: str) -> None:
        self._url = url

    def __reduce__(self) -> tuple[Any, ...]:
        return Mount, (self._url,)  # a cluster's worker connects for itself

    @property
    def system(self) -> Any:
        return self._opened[0]

    @property
    def root(self) -> str:
        """The URL's own path in the system."""
        return self._opened[1]

    def locate(self, path: str) -> str:
        """A URL to show for another path in the system."""
        head, found, tail = redact_url(self._url).partition("://")
        place, chained, rest = tail.partition("::")
        host = place.rstrip("/").removesuffix(self.root) if self.root in place else ""
        return f"{head}{found}{host}{path}{chained}{rest}"

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        import fsspec

        if member := re.fullmatch(r"(zip|tar)://(.*?)::(.+)", self._url):
            kind, path, archive = member.groups()
            return self._open_archive(kind, archive), path.strip("/")
        try:
            system, root = fsspec.url_to_fs(self._url)
        except (ValueError, ImportError) as error:
            raise UnigramError(first_line(error, self._url)) from None
        return system, root.rstrip("/")

    def _open_archive(self, kind: str, archive: str) -> Any:
        """We open it for fsspec, so that it is downloaded and checked as any other file is."""
        import fsspec

        stack = ExitStack()
        weakref.finalize(self, stack.close)
        stream = stack.enter_context(open_content(archive, seekable=True))
        system = fsspec.filesystem(kind, fo=stream)
        if kind == "tar":  # tarfile takes a damaged header for the archive's end
            stream.seek(system.tar.offset)
            if stream.read(1024) != bytes(1024):
                raise EOFError("the archive has no proper end")
        return system


@contextmanager
def open_content(
    location: str, *, seekable: bool, place: tuple[Mount, str] | None = None
) -> Iterator[IO[bytes]]:
    """The decompressed bytes. `place` is the location's mount and path, if they are known."""
    with ExitStack() as stack:
        stream = sys.stdin.buffer if location == STDIN else None
        stream = stream or stack.enter_context(_open_stored(location, place))
        head, compression = _peek(stream), compression_of(place[1] if place else location)
        if _LFS_POINTER.match(head):
            raise LfsPointerError("this is a Git LFS pointer, not the file; run git lfs pull")
        if compression and not head:
            raise EOFError("it is empty")
        if not compression and getattr(getattr(stream, "raw", None), "gzipped", False):
            compression = ".gz"
        if compression:
            stream = stack.enter_context(DECOMPRESSORS[compression](stream))
        if seekable and (compression or not stream.seekable()):
            copy = stack.enter_context(tempfile.TemporaryFile())
            copy.raw.name = "copy"  # type: ignore[attr-defined]  # fsspec needs it to be a string
            shutil.copyfileobj(stream, copy)
            copy.seek(0)
            stream = copy
        yield stream


@contextmanager
def _open_stored(location: str, place: tuple[Mount, str] | None) -> Iterator[IO[bytes]]:
    if not is_url(location):
        opened: Any = open(location, "rb")  # noqa: SIM115
    elif address := web_address(location):
        from hf_unigram.corpus.readers.download import Download

        opened = io.BufferedReader(Download(address))
    else:
        mount = place[0] if place else Mount(location)
        opened = mount.system.open(place[1] if place else mount.root, "rb")
    with opened as stream:
        yield stream


def _peek(stream: Any) -> bytes:
    if hasattr(stream, "peek"):
        return bytes(stream.peek(_HEAD)[:_HEAD])
    head: bytes = stream.read(_HEAD)
    stream.seek(-len(head), io.SEEK_CUR)
    return head


@contextmanager
def blamed_on(name: str, location: str) -> Iterator[None]:
    """Turns any failure into one line that starts with `name`, and holds no secret."""
    try:
        yield
    except MemoryError:
        raise
    except UnigramError as error:
        raise_alone(type(error)(f"{name}: {error}"))
    except FileNotFoundError:
        raise_alone(MissingFileError(f"{name} was not found; check the address"))
    except PermissionError as error:
        reason = error.strerror or first_line(error, location)
        raise_alone(UnigramError(f"{name} cannot be read ({reason}); get access, or --exclude it"))
    except Exception as error:  # each file system and decompressor has errors of its own
        raise_alone(
            UnigramError(
                f"{name} could not be read to its end ({first_line(error, location)}); if it is "
                "cut short or damaged, fetch it again; if misnamed, rename it or pass --format"
            )
        )
