"""What to read of a folder, which is either a corpus or a source repository."""

import codecs
import dataclasses
import fnmatch
import logging
import re
from collections import defaultdict, deque
from pathlib import PurePosixPath

from hf_unigram.base.errors import MissingFileError, UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import extensions
from hf_unigram.corpus.readers.files import File
from hf_unigram.corpus.readers.listing import Entry, matcher
from hf_unigram.corpus.readers.storage import LfsPointerError
from hf_unigram.formats.folder import SAVED_FILES

logger = logging.getLogger(__name__)

_ABOUT_A_CORPUS = re.compile(
    r"(readme|licen[sc]e)(\..*)?|dataset_infos?\.json|_success|_(common_)?metadata"
)
_BLOCK = 64 << 10
# Why a file is passed over. A user may have meant the last two to be read, so those warn.
_BINARY, _TOKENIZER, _ABOUT = "binary file", "tokenizer file", "README, licence or metadata file"
_DATA, _UNDECODED = "data file", "undecodable file"
_REMEDIES = {
    _DATA: "to read data as records, give it separately",
    _UNDECODED: "see --encoding and --encoding-errors",
}


def choose_files(folder: str, entries: list[Entry], options: ReadOptions) -> list[File]:
    """`entries` are all that a folder holds, or that a glob matches."""
    included = matcher(options.include)
    chosen = [entry for entry in entries if not options.include or included(entry.relative)]
    repository = _is_repository(entries, chosen, options)
    excuse = _excuse_in_repository if repository else _excuse_in_corpus
    groups: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in chosen:
        groups[_TOKENIZER if is_tokenizer(entry.file) else excuse(entry, options)].append(entry)
    kept = groups.pop(None, [])
    if _TOKENIZER in groups and not kept:
        raise tokenizer_error(folder)
    if repository and _weight(groups.get(_DATA, [])) > _weight(kept):
        data = max(groups[_DATA], key=lambda entry: entry.size)
        glob = f"'*{data.file.suffix}{data.file.compression}'"
        raise UnigramError(
            f"{folder} is a source repository, but mostly data such as {data.relative}; pass "
            f"--include {glob} to read the data, or --exclude {glob} to read the code"
        )
    if repository:
        logger.info("Reading %s as source code: %s", folder, _counted(kept, "text file"))
    _report(folder, groups)
    return [dataclasses.replace(e.file, repository=folder) if repository else e.file for e in kept]


def is_tokenizer(file: File) -> bool:
    return PurePosixPath(str(file)).name in SAVED_FILES


def tokenizer_error(name: str) -> UnigramError:
    return UnigramError(
        f"{name} is a tokenizer, where text is expected; "
        "to compare tokenizers, use evaluate with --against"
    )


def _is_repository(entries: list[Entry], chosen: list[Entry], options: ReadOptions) -> bool:
    """It has a project's manifest at its top, or more bytes of source code than of other text."""
    asks_for_records = options.column is not None or options.format not in ("auto", "text")
    if asks_for_records or all(e.file.suffix == ".json" or _is_data(e.file) for e in chosen):
        return False
    top = min(entry.relative.count("/") for entry in entries)
    names = [entry.file.name for entry in entries if entry.relative.count("/") == top]
    if any(fnmatch.filter(names, manifest) for manifest in extensions.MANIFESTS):
        return True
    balance = _weight([entry for entry in chosen if entry.file.is_source])
    # The largest come first, so that a corpus with a script in it is told at once.
    for entry in sorted(chosen, key=lambda entry: -entry.size):
        if balance > 0 and _may_be_corpus(entry, options):
            balance -= entry.size
    return balance > 0


def _may_be_corpus(entry: Entry, options: ReadOptions) -> bool:
    file = entry.file
    if file.is_source or file.suffix in extensions.BESIDE_SOURCE or entry.kind != "file":
        return False
    about = _ABOUT_A_CORPUS.fullmatch(file.name)
    return not about and (_is_data(file) or not _is_binary(file, options))


def _is_data(file: File) -> bool:
    """JSON is left out, since in a repository it is mostly configuration."""
    records = extensions.RECORDS.get(file.suffix, "json") != "json"
    return records or (bool(file.compression) and file.suffix not in extensions.CONTAINERS)


def _excuse_in_corpus(entry: Entry, options: ReadOptions) -> str | None:
    """Whatever might be a shard is kept, so that it is an error if it cannot be read."""
    if _ABOUT_A_CORPUS.fullmatch(entry.file.name) and not entry.file.is_source:
        return _ABOUT
    if entry.kind == "file" and entry.file.suffix in extensions.ASSETS:
        # The name is not enough, as news.pt is Portuguese and not PyTorch's.
        return _BINARY if _is_binary(entry.file, options) else None
    if entry.kind == "broken link":
        raise MissingFileError(f"{entry.file} is a link to nothing; mend it, or --exclude it")
    return None if entry.kind == "file" else entry.kind


def _excuse_in_repository(entry: Entry, options: ReadOptions) -> str | None:
    file = entry.file
    if entry.kind != "file":
        return entry.kind
    if file.suffix in extensions.CONTAINERS:
        return _BINARY
    if _is_data(file) and options.format == "auto":
        _refuse_pointer(file)
        return _DATA
    return _BINARY if _is_binary(file, options) else _excuse_by_encoding(file, options)


def _refuse_pointer(file: File) -> None:
    """A Git LFS pointer is small, and would make a corpus look like a repository's fixtures."""
    try:
        with file.open():
            pass
    except LfsPointerError:
        raise
    except UnigramError:  # we pass the file over, so it may be as damaged as it likes
        pass


def _is_binary(file: File, options: ReadOptions) -> bool:
    """As in Git, a NUL near its start makes a file binary."""
    try:
        with file.open() as stream:
            return "\0" in stream.read(_BLOCK).decode(options.encoding, "replace")
    except LfsPointerError:
        if file.suffix in extensions.ASSETS:
            return True
        raise


def _excuse_by_encoding(file: File, options: ReadOptions) -> str | None:
    with file.open() as stream:
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        try:
            deque(codecs.iterdecode(blocks, options.encoding, "strict"), maxlen=0)
        except UnicodeError:
            return _UNDECODED
    return None


def _weight(entries: list[Entry]) -> int:
    return sum(entry.size for entry in entries)


def _counted(entries: list[Entry], noun: str) -> str:
    return f"{len(entries):,} {noun}{'s' * (len(entries) != 1)}"


def _report(folder: str, passed_over: dict[str | None, list[Entry]]) -> None:
    for excuse, entries in passed_over.items():
        examples = ", ".join(entry.relative for entry in entries[:2]) + ", ..." * (len(entries) > 2)
        message = f"Passed over {_counted(entries, str(excuse))} in {folder} ({examples})"
        if excuse in _REMEDIES:
            logger.warning("%s; %s", message, _REMEDIES[excuse])
        else:
            logger.info("%s", message)
