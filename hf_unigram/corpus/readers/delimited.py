"""The rows of a CSV or TSV file, through Arrow's parser."""

import itertools
import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hf_unigram.base.arrow import Batch, from_arrow, from_strings
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import text
from hf_unigram.corpus.readers.header import Layout, find_layout

_LONE_CR = re.compile(rb"\r(?!\r*\n)")
_HIDDEN_CR = b"\xff"  # Arrow would end a row at the CR, and UTF-8 never holds this byte


def read_delimited(chunks: Iterator[bytes], usual: str, options: ReadOptions) -> Iterator[Batch]:
    lines = text.whole_lines(text.from_old_mac(chunks), options.reading_budget)
    blocks = (block.removesuffix(b"\n") + b"\n" for block in lines)
    if (head := b"".join(itertools.islice(blocks, 2))).strip():
        rows = _Rows(find_layout(head, usual, options))
        body = itertools.chain([head.split(b"\n", rows.line)[-1]], blocks)
        yield from map(rows.parse, text.whole_records(body, rows.check, options.reading_budget))


class _Rows:
    """Arrow would let a stray quote swallow rows, so each block is checked before it is parsed."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._quotes = layout, layout.quotes
        self.line, self._checked = layout.header_line, 0

    def check(self, block: bytes) -> int:
        """How much of the block is whole rows. A way of quoting that does not fit is ruled out."""
        opening = _first_opening_quote(block) if len(self._quotes) > 1 else None
        tried = self._quotes[:1] if opening is None else self._quotes
        matches = {quote: self._match(block, quote) for quote in tried}
        fitting = [quote for quote, match in matches.items() if match.end() == len(block)]
        if not fitting:
            raise self._bad_row(block[: max(match.end(1) for match in matches.values())])
        if len(fitting) > 1 and not re.search(rb'[^\t\n]""|""[^\t\r\n]', block):
            raise UnigramError(
                f"the quote on line {self._line_after(block[:opening])} may enclose a cell or be "
                "plain text; pass --quoting double or --quoting none"
            )
        # If both ways fit, a doubled quote has shown that cells are quoted.
        self._quotes = self._quotes if opening is None else fitting[-1:]
        self._checked = matches[fitting[-1]].end(1)
        return self._checked

    def _match(self, block: bytes, quote: str) -> re.Match[bytes]:
        """Full or blank rows, and then perhaps one whose quoted cell goes on in the next block."""
        gap = re.escape(self._layout.delimiter)
        cell = f'(?:(?:"[^"]*+")++|[^"{gap}\n][^{gap}\n]*+|)' if quote else f"[^{gap}\n]*+"
        row = f"(?:{cell}{gap}){{{self._layout.width - 1}}}+{cell}\r*\n|[{gap} \t\r]*+\n"
        unfinished = f'(?:{cell}{gap})*+(?:"[^"]*+")*+"[^"]*+\\Z' if quote else ""
        return next(re.finditer(f"((?:{row})*+)(?:{unfinished})?".encode(), block))

    def parse(self, block: bytes) -> Batch:
        if len(block) != self._checked:  # the file ends inside a cell
            raise self._bad_row(b"")
        self.line, self._checked = self.line + text.count_lines(block), 0
        block = b"\n" + block  # or Arrow would take a cell's leading U+FEFF for a BOM
        block, hidden = _LONE_CR.subn(_HIDDEN_CR, block) if b"\r" in block else (block, 0)
        names, name = list(map(str, range(self._layout.width))), str(self._layout.column)
        parsing = csv.ParseOptions(newlines_in_values=True, invalid_row_handler=lambda _: "skip")
        parsing.delimiter, parsing.quote_char = self._layout.delimiter, self._quotes[0] or False
        reading = csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names)
        converting = csv.ConvertOptions(include_columns=[name], column_types={name: pa.binary()})
        cells = csv.read_csv(pa.py_buffer(block), reading, parsing, converting)[0]
        if hidden:
            return from_strings([c.replace(_HIDDEN_CR, b"\r").decode() for c in cells.to_pylist()])
        return from_arrow(cells.combine_chunks().view(pa.string()))

    def _line_after(self, before: bytes) -> int:
        return self.line + text.count_lines(before) + 1

    def _bad_row(self, before: bytes) -> UnigramError:
        return UnigramError(
            f"line {self._line_after(before)} does not have {self._layout.width} cells with "
            f"{self._layout.delimiter!r} between them, or leaves a quote open; mend it, or pass "
            "--quoting none if quotes are plain text, or --format text for one text a line"
        )


def _first_opening_quote(block: bytes) -> int | None:
    data = np.frombuffer(block, np.uint8)
    quotes = np.flatnonzero(data == ord('"'))
    return next(map(int, quotes[np.isin(data[quotes - 1], list(b"\t\n"))]), None)
