"""A token file in numbered shards, with a journal from which a killed run carries on.

The journal is a hidden file of JSON lines. The first describes the tokenizer and the options. Each
other is written once a shard is whole: its files' sizes, the rows so far, and a digest of them.
"""

import glob
import hashlib
import itertools
import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from hf_unigram.base.atomic import staged_folder
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.staging import try_lock
from hf_unigram.formats.token_blocks import Block, TokenBlock, Totals

Write = Callable[[Path, Iterable[TokenBlock]], None]

logger = logging.getLogger(__name__)
_NO_ROWS = "there are no texts to encode; check the files, or the column"


@contextmanager
def open_shards(output: Path, settings: str) -> Iterator["Shards"]:
    """`settings` stands for all that shapes the shards, other than the input."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path = output.with_name(f".{output.name}.journal")
    with path.open("a+b", buffering=0) as journal:
        journal.seek(0)
        if try_lock(journal) is False:
            raise UnigramError(f"another run is writing {output}; wait for it, or stop it")
        try:
            yield Shards(output, settings, journal)
        finally:
            if not path.stat().st_size or not existing_shards(output):
                with suppress(OSError):  # Windows keeps an open file
                    path.unlink()


def existing_shards(output: Path) -> list[Path]:
    """With their .idx files."""
    suffixes = [output.suffix, ".idx"] if output.suffix.lower() == ".bin" else [output.suffix]
    name = re.compile(rf"{re.escape(output.stem)}-\d{{5,}}({'|'.join(map(re.escape, suffixes))})")
    found = output.parent.glob(f"{glob.escape(output.stem)}-*")
    return sorted(path for path in found if name.fullmatch(path.name))


class Shards:
    """`rows` were written by an earlier run. Hand their hashes to `skip`, then call `write`."""

    def __init__(self, output: Path, settings: str, journal: IO[bytes]) -> None:
        self._output, self._journal, self._digest = output, journal, hashlib.sha256()
        entries = []
        with suppress(ValueError):  # a kill may have cut the last line short
            for line in journal.read().splitlines():
                entries.append(json.loads(line))
        if entries[:1] != [settings] and existing_shards(output):
            raise self._mismatch("another tokenizer or other options")
        self._entries: list[Any] = [settings, *itertools.takewhile(self._is_whole, entries[1:])]
        self.rows: int = self._entries[-1]["rows"] if self._whole else 0

    def skip(self, hashes: Array | None) -> None:
        assert hashes is not None
        self._digest.update(hashes.tobytes())

    def write(
        self, shards: Iterable[Iterator[Block]], write: Callable[[Path, Iterable[Block]], None]
    ) -> list[Path]:
        """Returns every shard's path. The last may not be full, so it never counts as whole."""
        files: dict[str, int] = {}
        for blocks in shards:
            first = next(blocks)
            if files:
                self._record({"files": files, "rows": self.rows, "input": self._digest_to(first)})
            else:
                self._carry_on(first)
            path, totals = self._path(self._whole), Totals()
            with staged_folder(path.parent) as stage:
                counted = map(self._count, itertools.chain([first], blocks))
                write(stage / path.name, map(totals.add, counted))
                is_first, files = not files, {f.name: f.stat().st_size for f in stage.iterdir()}
            if is_first:
                self._remove_others(files)
            logger.info("Saved %s (%s)", path, totals)
        if not files:
            raise self._mismatch("other input") if self._whole else UnigramError(_NO_ROWS)
        return [self._path(number) for number in range(self._whole + 1)]

    @property
    def _whole(self) -> int:
        return len(self._entries) - 1

    def _path(self, number: int) -> Path:
        return self._output.with_stem(f"{self._output.stem}-{number:05d}")

    def _is_whole(self, entry: Any) -> bool:
        paths = {self._output.with_name(name): size for name, size in entry["files"].items()}
        return all(path.is_file() and path.stat().st_size == size for path, size in paths.items())

    def _digest_to(self, following: Block) -> str:
        """The next row counts too: a shard ends where it does because that row did not fit."""
        assert following.hashes is not None
        digest = self._digest.copy()
        digest.update(following.hashes[:1].tobytes())
        return digest.hexdigest()

    def _count(self, block: Block) -> Block:
        self.skip(block.hashes)
        self.rows += len(block)
        return block

    def _carry_on(self, first: Block) -> None:
        if self._whole:
            if self._digest_to(first) != self._entries[-1]["input"]:
                raise self._mismatch("other input")
            logger.info("Carrying on after %s", self._path(self._whole - 1))
        self._journal.truncate(0)
        self._journal.write(b"".join(map(_line, self._entries)))

    def _record(self, entry: Any) -> None:
        self._entries.append(entry)
        self._journal.write(_line(entry))

    def _remove_others(self, just_written: Iterable[str]) -> None:
        """An earlier run's later shards, which this run will make again if its input gives them."""
        kept = {*just_written, *(name for entry in self._entries[1:] for name in entry["files"])}
        for path in existing_shards(self._output):
            if path.name not in kept:
                path.unlink()

    def _mismatch(self, cause: str) -> UnigramError:
        pattern = self._output.with_stem(f"{self._output.stem}-*")
        return UnigramError(
            f"the shards {pattern} were made from {cause}; delete them, or choose another output"
        )


def _line(entry: Any) -> bytes:
    return json.dumps(entry).encode() + b"\n"
