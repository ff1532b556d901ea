"""One file of a corpus: what it is called, what it holds, and how it is opened."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import IO, TypeVar

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.redaction import redact, redact_url
from hf_unigram.corpus.readers import extensions, storage
from hf_unigram.corpus.readers.storage import STDIN, Mount

__all__ = ["STDIN", "File"]

Reading = TypeVar("Reading", bound=ReadOptions)


@dataclass(frozen=True)
class File:
    location: str  # a path, a URL, or STDIN
    repository: str | None = None  # the source repository that it was found in
    place: tuple[Mount, str] | None = field(default=None, compare=False)  # in a remote folder

    def __str__(self) -> str:
        """Without a URL's credentials and query, which may be secret."""
        if self.location == STDIN:
            return "standard input"
        if self.remote:
            return redact_url(self.location)
        return self.location if os.path.lexists(self.location) else redact(self.location)

    def __repr__(self) -> str:
        return f"File({str(self)!r})"

    @property
    def remote(self) -> bool:
        return storage.is_url(self.location)

    @property
    def _path(self) -> str:
        return self.place[1] if self.place else self.location

    @cached_property
    def compression(self) -> str:
        return storage.compression_of(self._path)

    @cached_property
    def name(self) -> str:
        """In lower case, and without the compression's extension."""
        name = storage.name_of(self._path).lower()
        return name.replace(".tgz", ".tar.tgz").removesuffix(self.compression)

    @cached_property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def is_source(self) -> bool:
        by_name = self.suffix in extensions.SOURCE or self.name in extensions.SOURCE_NAMES
        return by_name or self.repository is not None

    @property
    def size(self) -> int | None:
        """The bytes of content, where that is known without reading it."""
        plain = not self.compression and os.path.isfile(self.location)
        return os.path.getsize(self.location) if plain else None

    def format(self, options: ReadOptions) -> str:
        if options.format != "auto":
            return options.format
        if self.is_source:
            return "text"
        if self.suffix in extensions.MARKUP:
            raise UnigramError(
                f"{self} is markup; extract its text, or pass --format text to use it as it is"
            )
        if self.suffix in extensions.CONTAINERS:
            with self.open():  # if it is only a Git LFS pointer, that is the thing to say
                archive = self.suffix in (".zip", ".tar")
                advice = (
                    f"give it as {self.suffix[1:]}://::{self}" if archive else "export its text"
                )
                raise UnigramError(f"this is not plain text; unpack it, or {advice}")
        return extensions.RECORDS.get(self.suffix, "text")

    def settle(self, options: Reading) -> Reading:
        """The options for this file: source code is read as it is, and as one document."""
        settled = copy.copy(options)
        if options.sample_by == "auto":
            settled.sample_by = "document" if self.is_source else "line"
        if options.format == "auto" and self.is_source:
            settled.format = "text"
        return settled

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The decompressed content. Errors while it is read are put down to this file."""
        with (
            storage.blamed_on(str(self), self.location),
            storage.open_content(self.location, seekable=seekable, place=self.place) as stream,
        ):
            yield stream
