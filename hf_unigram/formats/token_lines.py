"""A line of ids or pieces for each text."""

import bz2
import gzip
import json
import lzma
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np

from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.extensions import check_extension
from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged, read_only
from hf_unigram.formats.piece_lists import spaceless, spaceless_names, unescaped
from hf_unigram.text.vocabulary import Vocabulary

Style = Literal["ids", "json ids", "json pieces", "spaced pieces"]
JSON_LINES = (".jsonl", ".ndjson")
_MOST_DIGITS = 9  # which fit an int32


def _write_zstd(file: IO[bytes]) -> Any:
    import pyarrow as pa

    return pa.CompressedOutputStream(file, "zstd")


_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    # With no name and no time in the header, the same lines give the same file.
    ".gz": lambda file: gzip.GzipFile("", "wb", 6, file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
    ".zst": _write_zstd,
}


def output_format(path: StrPath, offered: Iterable[str], binary: Iterable[str] = ()) -> str:
    """The format that `path` names. Lines, in the formats `offered`, may also be compressed."""
    suffix = check_extension(path, [*binary, *offered, *_COMPRESSORS])
    return check_extension(Path(path).stem, list(offered)) if suffix in _COMPRESSORS else suffix


def write_lines(path: StrPath, blocks: Iterable[bytes]) -> None:
    compressed: Any = _COMPRESSORS.get(Path(path).suffix.lower(), nullcontext)
    with staged_file(path) as staged, staged.open("wb") as file, compressed(file) as stream:
        for block in blocks:
            stream.write(block)


class LineWriter:
    def __init__(self, vocabulary: Vocabulary, style: Style) -> None:
        self._vocabulary, self._style = vocabulary, style
        names: Iterable[str] = map(str, range(len(vocabulary)))
        if style == "json pieces":
            names = map(json.encoder.encode_basestring, vocabulary.pieces)
        elif style == "spaced pieces":
            names = spaceless_names(vocabulary)
        opening, self._comma, closing = ("[", ", ", "]\n") if "json" in style else ("", " ", "\n")
        self._table = Ragged.from_strings(
            [*(self._comma + name for name in names), opening, closing]
        )

    def lines(self, ids: Ragged, texts: Ragged) -> bytes:
        size = len(self._vocabulary)
        framed = ids.framed([size], [size + 1])
        items = self._table[framed.data]
        items.starts[framed.offsets[:-1][ids.lengths > 0] + 1] += len(self._comma)
        lines: bytes = items.pack()[0].tobytes()
        return (
            self._with_unknown_text(lines, ids, texts) if self._style == "spaced pieces" else lines
        )

    def _with_unknown_text(self, block: bytes, ids: Ragged, texts: Ragged) -> bytes:
        """In place of the unknown token, spm_encode writes the characters that it stands for."""
        vocabulary, lines = self._vocabulary, block.split(b"\n")
        places = np.flatnonzero(ids.data == vocabulary.unk_id)
        rows = np.unique(np.searchsorted(ids.ends, places, "right"))
        for row, text in zip(rows, texts[rows].to_bytes(), strict=True):
            found = vocabulary.backend.encode(text.decode(), add_special_tokens=False)
            pairs = zip(found.ids, found.tokens, strict=True)
            unknown = (spaceless(vocabulary, token) for n, token in pairs if n == vocabulary.unk_id)
            names = zip(ids.data[ids.starts[row] :], lines[row].decode().split(" "), strict=False)
            spelled = (next(unknown, name) if n == vocabulary.unk_id else name for n, name in names)
            lines[row] = " ".join(spelled).encode()
        return b"\n".join(lines)


class LineReader:
    def __init__(self, vocabulary: Vocabulary, spaced_pieces: bool) -> None:
        self._vocabulary, self._spaced_pieces = vocabulary, spaced_pieces

    def parse(self, line: bytes) -> list[Any]:
        """Ids or pieces. Raises ValueError for a line that is neither."""
        if self._spaced_pieces:
            return [self._pieces.get(name) or unescaped(name) for name in line.decode().split()]
        if line.lstrip().startswith(b"["):
            return list(json.loads(line))
        return list(map(int, line.replace(b",", b" ").split()))

    @cached_property
    def _pieces(self) -> dict[str, str]:
        return dict(zip(spaceless_names(self._vocabulary), self._vocabulary.pieces, strict=True))


def parse_plain_ids(lines: Ragged) -> Ragged | None:
    """Many lines at once. None unless they hold only ids and spaces, as `encode` writes them."""
    ids, offsets = np.empty(lines.size + 1, np.int32), np.zeros(len(lines) + 1, np.int64)
    if not _parse_ids(read_only(lines.data), lines.starts, lines.ends, ids, offsets):
        return None
    return Ragged.from_offsets(ids[: offsets[-1]], offsets)


@kernel
def _parse_ids(data: Array, starts: Array, ends: Array, ids: Array, offsets: Array) -> bool:
    count = 0
    for line in range(len(starts)):
        number = digits = 0
        for byte in data[starts[line] : ends[line]]:
            if 48 <= byte <= 57 and digits < _MOST_DIGITS:
                number, digits = 10 * number + byte - 48, digits + 1
            elif byte == 32:
                ids[count] = number
                count, number, digits = count + (digits > 0), 0, 0
            else:
                return False
        ids[count] = number
        count = offsets[line + 1] = count + (digits > 0)
    return True
