"""A compressed file is read whole, or refused."""

import bz2
import gzip
import lzma
import random

import pyarrow as pa
import pytest

from hf_unigram import UnigramError, count
from hf_unigram.corpus.readers import compression
from hf_unigram.corpus.readers.files import File

try:
    from compression import zstd
except ImportError:
    from backports import zstd

CHECKED = {zstd.CompressionParameter.checksum_flag: 1}
COMPRESSORS = {
    "gz": lambda content: gzip.compress(content, mtime=0),
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": lambda content: zstd.compress(content, options=CHECKED),
}
PARTS = [random.Random(seed).randbytes(20).hex().encode() + b"\n" for seed in range(3)]
POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 12\n" % (b"0" * 64)


def read(path, content):
    """None if it is refused."""
    path.write_bytes(content)
    try:
        with File(str(path)).open() as stream:
            return stream.read()
    except UnigramError as error:
        assert path.name in str(error)
        return None


@pytest.mark.parametrize("block", [5, 1 << 17])
@pytest.mark.parametrize("kind", COMPRESSORS)
def test_no_flipped_byte_or_cut_loses_text(tmp_path, monkeypatch, kind, block):
    monkeypatch.setattr(compression, "_INPUT_BLOCK", block)
    streams, path = list(map(COMPRESSORS[kind], PARTS)), tmp_path / f"a.{kind}"
    whole, text = b"".join(streams), b"".join(PARTS)
    assert read(path, whole) == text
    assert read(path, streams[0] + COMPRESSORS[kind](b"") + streams[1] + streams[2]) == text
    between_streams = (len(streams[0]), len(streams[0] + streams[1]))
    for at in range(len(whole)):
        flipped = whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]
        assert read(path, flipped) in (None, text)  # some bytes, such as gzip's date, are idle
        assert at in between_streams or read(path, whole[:at]) is None
    for garbage in (b"x", b"garbage at the end\n", b"\0\0\0\0x"):
        assert read(path, whole + garbage) is None


@pytest.mark.parametrize("kind", ["gz", "xz"])
def test_padding_that_the_format_allows(tmp_path, kind):
    padded = b"".join(COMPRESSORS[kind](part) + bytes(8) for part in PARTS)
    assert read(tmp_path / f"a.{kind}", padded) == b"".join(PARTS)


def test_zstd_with_the_longest_window_and_skippable_frames(tmp_path):
    # A frame by the format's specification: its magic, no flags, a window of 2^31, one raw block.
    long = (
        b"\x28\xb5\x2f\xfd\x00" + bytes([21 << 3]) + (5 << 3 | 1).to_bytes(3, "little") + b"long "
    )
    skippable = b"\x50\x2a\x4d\x18\x02\0\0\0ab"
    content = skippable + long + pa.compress(b"window", "zstd", asbytes=True) + skippable
    assert read(tmp_path / "a.zst", content) == b"long window"


@pytest.mark.parametrize(
    "name", ["a", "a.txt", "a.jsonl.gz", "a.zst", "a.csv", "a.parquet", "a.arrow", "a.zip", "a.py"]
)
def test_a_git_lfs_pointer_is_no_corpus(tmp_path, name):
    (tmp_path / name).write_bytes(POINTER)
    if not name.endswith(".zip"):
        (tmp_path / "prepare.py").write_text("pass\n" * 99)
    for given in (tmp_path / name, tmp_path):
        with pytest.raises(UnigramError, match="git lfs pull"):
            count(files=given)
