"""Finding files, telling their format, and opening them."""

import bz2
import gzip
import json
import logging
import lzma
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import IO, Any

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import MissingFileError, UnigramError, WrongTypeError, first_line
from hf_unigram.base.options import ReadOptions
from hf_unigram.formats.folder import SAVED_FILES

STDIN = "-"
logger = logging.getLogger(__name__)

_FORMATS = {
    **{f".{name}": name for name in ("jsonl", "json", "csv", "tsv", "parquet", "arrow")},
    ".ndjson": "jsonl",
    ".tab": "tsv",
    ".pq": "parquet",
    ".feather": "arrow",
    ".ipc": "arrow",
}
_MARKUP = {".html", ".htm", ".xhtml", ".xml", ".rtf", ".ipynb"}
_CONTAINERS = {".zip", ".tar", ".tgz", ".7z", ".pdf", ".doc", ".docx", ".xls", ".xlsx", ".epub"}
_NOT_CORPUS = re.compile(
    r"(?i)(readme|licen[sc]e)(\..*)?|dataset_infos?\.json|_success|_(common_)?metadata"
)


def _open_zstd(stream: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(stream, "zstd")


_DECOMPRESSORS: dict[str, Any] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}


@dataclass(frozen=True)
class File:
    location: str  # a path, a URL, or STDIN

    def __str__(self) -> str:
        """Without a URL's password and query, which may be secret."""
        if self.location == STDIN:
            return "standard input"
        return re.sub(r"(?<=://)[^/@]*@|\?.*", "", self.location) if self.remote else self.location

    @property
    def remote(self) -> bool:
        return "://" in self.location

    @property
    def compression(self) -> str:
        suffix = PurePosixPath(str(self).lower()).suffix
        return suffix if suffix in _DECOMPRESSORS else ""

    @property
    def size(self) -> int | None:
        """The bytes of content, where that is known without reading it."""
        plain = not self.compression and os.path.isfile(self.location)
        return os.path.getsize(self.location) if plain else None

    def format(self, options: ReadOptions) -> str:
        if options.format != "auto":
            return options.format
        suffix = PurePosixPath(str(self).lower().removesuffix(self.compression)).suffix
        if suffix in _MARKUP:
            raise UnigramError(
                f"{self} is markup; extract its text, or pass --format text to use it as it is"
            )
        if suffix in _CONTAINERS:
            raise UnigramError(f"{self} is not plain text; unpack it, or export its text, first")
        return _FORMATS.get(suffix, "text")

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """The decompressed content. Errors while it is read are put down to this file."""
        try:
            with ExitStack() as stack:
                stream = sys.stdin.buffer if self.location == STDIN else None
                stream = stream or stack.enter_context(self._open_raw(seekable))
                if self.compression:
                    stream = stack.enter_context(_DECOMPRESSORS[self.compression](stream))
                yield stream
        except FileNotFoundError:
            raise MissingFileError(f"{self} was not found; check the address") from None
        except UnigramError as error:
            raise type(error)(f"{self}: {error}") from None
        except Exception as error:  # each file system and decompressor has errors of its own
            if isinstance(error, MemoryError):
                raise
            reason = first_line(error).replace(self.location, str(self))
            raise UnigramError(
                f"{self} could not be read to its end ({reason}); if it is cut short or damaged, "
                "fetch it again; if it is misnamed, rename it or pass --format"
            ) from None

    def _open_raw(self, seekable: bool) -> Any:
        if not self.remote:
            return open(self.location, "rb")
        import fsspec

        system, path = fsspec.url_to_fs(self.location)
        # Many web servers cannot serve ranges, and a stream needs none.
        streamed = not seekable and self.location.startswith("http")
        return system.open(path, "rb", **({"block_size": 0} if streamed else {}))


def find_files(given: Any, options: ReadOptions) -> list[File]:
    """Paths, globs, folders and URLs as files, each once."""
    patterns = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(patterns, Iterable):
        raise WrongTypeError(f"files must be a path or a list of paths, not {given!r}")
    found: dict[str, File] = {}
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise WrongTypeError(f"files must be paths or URLs, not {type(pattern).__name__}")
        for location in _expand(os.path.expanduser(pattern), options.split):
            found.setdefault(
                location if "://" in location else os.path.realpath(location), File(location)
            )
    return list(found.values())


def check_not_among(output: StrPath, given: Any, options: ReadOptions) -> None:
    for file in find_files(given, options):
        if os.path.isfile(file.location) and os.path.samefile(file.location, output):
            raise UnigramError(f"{output} is also read as input; choose another output")


def _expand(pattern: str, split: str) -> list[str]:
    single = os.path.exists(pattern) and not os.path.isdir(pattern) and not _is_tokenizer(pattern)
    if single or pattern == STDIN or pattern.startswith(("http://", "https://")):
        return [pattern]
    import fsspec

    try:
        system, root = fsspec.url_to_fs(pattern)
    except (ValueError, ImportError) as error:
        raise UnigramError(f"cannot open {File(pattern)}: {first_line(error)}") from None
    matches = (
        [root] if pattern and system.exists(root) else sorted(system.glob(root)) if pattern else []
    )
    paths = [
        path
        for match in matches
        if match == root or not PurePosixPath(match).name.startswith(".")
        for path in (_list_folder(system, match, split) if system.isdir(match) else [match])
    ]
    if any(map(_is_tokenizer, paths)):
        paths = [path for path in paths if not _is_tokenizer(path)]
        if not paths:
            raise UnigramError(
                f"{File(pattern)} is a tokenizer, where text is expected; "
                "to compare tokenizers, use evaluate with --against"
            )
        logger.info("Not reading the tokenizer's files in %s", File(pattern))
    if not paths:
        raise MissingFileError(f"no file found at {File(pattern)}; check the path")
    return [system.unstrip_protocol(path) for path in paths] if "://" in pattern else paths


def _is_tokenizer(path: str) -> bool:
    return PurePosixPath(path).name in SAVED_FILES


def _list_folder(system: Any, folder: str, split: str) -> list[str]:
    """The data files of a `save_to_disk` folder; of any other, all that are not about it."""
    if system.exists(f"{folder}/dataset_dict.json"):
        splits = json.loads(system.cat(f"{folder}/dataset_dict.json"))["splits"]
        check_split(split, splits)
        folder = f"{folder}/{split}"
    if system.exists(f"{folder}/state.json") and system.exists(f"{folder}/dataset_info.json"):
        state = json.loads(system.cat(f"{folder}/state.json"))
        return [f"{folder}/{entry['filename']}" for entry in state["_data_files"]]
    visible = [path for path in system.find(folder) if "/." not in path[len(folder) :]]
    about = {path for path in visible if _NOT_CORPUS.fullmatch(PurePosixPath(path).name)}
    if about:
        names = ", ".join(sorted({PurePosixPath(path).name for path in about}))
        logger.info("Not reading %s in %s", names, folder)
    return sorted(set(visible) - about)


def check_split(split: str, splits: Iterable[str]) -> None:
    if split not in splits:
        raise UnigramError(f"there is no split {split!r}; pass --split with {', '.join(splits)}")
