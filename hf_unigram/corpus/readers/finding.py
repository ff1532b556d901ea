"""Paths, globs, folders and URLs, as the files to read."""

import os
from collections.abc import Iterable, Iterator
from typing import Any

from hf_unigram.base.atomic import StrPath
from hf_unigram.base.errors import MissingFileError, UnigramError, WrongTypeError
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.redaction import redact_url
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.readers.folders import choose_files, is_tokenizer, tokenizer_error
from hf_unigram.corpus.readers.listing import Entry, list_entries, matcher
from hf_unigram.corpus.readers.storage import is_url, web_address


def find_files(given: Any, options: ReadOptions) -> list[File]:
    """Each file once, in the order given. A folder's files come in the order of their paths."""
    found: dict[object, File] = {}
    patterns = list(_patterns(given))
    for pattern in patterns:
        # What is found at a URL is named without the query, which may be all that tells two apart.
        origin = pattern if redact_url(pattern) != pattern else ""
        for file in _expand(pattern, options):
            key = (origin, file.location) if file.remote else os.path.realpath(file.location)
            found.setdefault(key, file)
    if patterns and not found:
        raise UnigramError("no file is left to read; check --include and --exclude")
    return list(found.values())


def check_not_among(output: StrPath, given: Any, options: ReadOptions) -> None:
    for pattern in _patterns(given):
        archive = pattern.rpartition("::")[2]
        for entry in [] if is_url(archive) else _entries(archive, options):
            same = entry.kind == "file" and os.path.samefile(entry.file.location, output)
            if same and _is_chosen(entry.relative or archive, options):
                raise UnigramError(f"{output} is also read as input; choose another output")


def _patterns(given: Any) -> Iterator[str]:
    patterns = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(patterns, Iterable):
        raise WrongTypeError(f"files must be a path or a list of paths, not {given!r}")
    for pattern in patterns:
        if not isinstance(pattern, str | os.PathLike):
            raise WrongTypeError(f"files must be paths or URLs, not {type(pattern).__name__}")
        if not os.fspath(pattern) or "\0" in os.fspath(pattern):
            raise MissingFileError("a path is empty, or holds NUL; check the files")
        yield os.path.expanduser(os.fspath(pattern).removeprefix("file://"))


def _entries(pattern: str, options: ReadOptions) -> list[Entry]:
    if pattern == STDIN or web_address(pattern):
        return [Entry(File(pattern), "special file", 0)]
    return list_entries(pattern, options)


def _expand(pattern: str, options: ReadOptions) -> list[File]:
    name, entries = str(File(pattern)), _entries(pattern, options)
    if entries and not entries[0].relative:
        if is_tokenizer(entries[0].file):
            raise tokenizer_error(name)
        return [entries[0].file] if pattern == STDIN or _is_chosen(name, options) else []
    files = choose_files(name, entries, options)
    if not files and not (entries and (options.include or options.exclude)):
        fix = "check the path, and --exclude" if options.exclude else "check the path"
        raise MissingFileError(f"no {'text ' * bool(entries)}file found at {name}; {fix}")
    return files


def _is_chosen(path: str, options: ReadOptions) -> bool:
    included = not options.include or matcher(options.include)(path)
    return included and not matcher(options.exclude)(path)
