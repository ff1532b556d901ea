"""Encoded rows that wait on disk until a worker writes them into a shard."""

import os
import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.formats.token_blocks import TokenBlock


def unused_name(folder: Path) -> Path:
    """A task that is repeated must not meet the files of its first try."""
    if not folder.is_dir():
        raise UnigramError(
            f"a worker cannot see {folder.parent.parent}; "
            "write the shards to a folder that all machines share, or drop cluster"
        )
    return folder / os.urandom(12).hex()


def spool(folder: Path, hashes: Array | None, block: TokenBlock | None = None) -> Path:
    """With no block, only the rows' hashes are kept."""
    assert hashes is not None
    path = unused_name(folder)
    with path.open("wb") as file:
        np.save(file, hashes)
        np.save(file, np.empty(0) if block is None else block.lengths)
        pickle.dump(block, file, protocol=5)
    return path


@dataclass(frozen=True)
class Place:
    file: Path
    rows: range

    def load(self) -> TokenBlock:
        with self.file.open("rb") as file:
            np.load(file), np.load(file)
            block: TokenBlock = pickle.load(file)
        return block[self.rows.start : self.rows.stop]


@dataclass
class SpooledBlock:
    """As much of a block as it takes to plan shards."""

    place: Place
    hashes: Array | None
    lengths: Array

    @classmethod
    def open(cls, path: Path) -> "SpooledBlock":
        with path.open("rb") as file:
            hashes, lengths = np.load(file), np.load(file)
        return cls(Place(path, range(len(hashes))), hashes, lengths)

    def __len__(self) -> int:
        return len(self.place.rows)

    def __getitem__(self, rows: slice) -> "SpooledBlock":
        assert self.hashes is not None
        place = Place(self.place.file, self.place.rows[rows])
        return SpooledBlock(place, self.hashes[rows], self.lengths[rows])
