"""CSV and TSV, as spreadsheets and scripts save them."""

import csv
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.csv

from hf_unigram.base.columns import USUAL_NAMES, choose_column, fold
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers.text import count_lines, whole_lines, whole_records

logger = logging.getLogger(__name__)
_SAMPLED_ROWS = 50
_HEADER_WITHIN = 10  # rows that are not blank
_NOT_TEXT = re.compile(r"(?i)[-+\d\s.,:/%]*|true|false")
_PROSE = re.compile(r"\S\s+\S+\s+\S|[.!?。]$")
_LONGEST_NAME = 40  # bytes

Row = tuple[int, list[str]]  # the number of its last line, and its cells


def read_delimited(
    chunks: Iterable[bytes], usual_delimiter: str, options: ReadOptions
) -> Iterator[pa.ChunkedArray]:
    blocks = (block.removesuffix(b"\n") + b"\n" for block in whole_lines(chunks))
    head = next(blocks, b"")
    if not head.strip():
        return
    delimiter, (line, header), rows = _find_header(head, usual_delimiter, options)
    if len(set(filter(None, header))) < sum(map(bool, header)):
        raise UnigramError(f"line {line}, the header, repeats a name; rename one of the columns")
    holds_text = {
        name: name == options.column
        or fold(name) in (*USUAL_NAMES, fold(options.column or "text"))
        or not all(_NOT_TEXT.fullmatch(cell) for _, cells in rows for cell in cells[place:][:1])
        for place, name in enumerate(header)
        if name
    }
    column = choose_column(holds_text, options.column)
    if options.column is None and fold(column) not in USUAL_NAMES and _is_data(header, column):
        raise UnigramError(
            f"line {line} looks like data, not a header; add a header, pass --column if it is "
            "one, or pass --format text for one text a line"
        )
    *above, _, body = head.split(b"\n", line)
    if any(map(bytes.strip, above)) or fold(column) not in (*USUAL_NAMES, options.column):
        logger.info("Taking line %d for the header, and the text from column %r", line, column)
    parser = _Parser(
        delimiter, options.quoting == "double", len(header), header.index(column), line
    )
    yield from map(parser.parse, whole_records(itertools.chain([body], blocks), parser.complete))


def _is_data(header: list[str], column: str) -> bool:
    numbers = any(_NOT_TEXT.fullmatch(name) for name in header if name.strip() and name != column)
    return numbers or len(column.encode()) > _LONGEST_NAME or bool(_PROSE.search(column))


def _find_header(head: bytes, usual: str, options: ReadOptions) -> tuple[str, Row, list[Row]]:
    """The delimiter, the header, and some rows after it."""
    lines = head[:100_000].decode(errors="ignore").split("\n")
    quoting: Any = csv.QUOTE_MINIMAL if options.quoting == "double" else csv.QUOTE_NONE
    guesses = []
    for delimiter in dict.fromkeys(usual + ",;\t|"):
        reader = csv.reader(lines, delimiter=delimiter, quoting=quoting)
        filled = ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        rows = list(itertools.islice(filled, _SAMPLED_ROWS)) or [(1, [""])]
        place, confidence = _header_among(rows, options.column)
        guesses.append((confidence, (delimiter, rows[place], rows[place + 1 :])))
    return max(guesses, key=lambda guess: guess[0])[1]


def _header_among(rows: list[Row], wanted: str | None) -> tuple[int, tuple[bool, bool]]:
    """The first row that names a text column, or else the first full one; and how sure that is."""
    names = {fold(wanted)} if wanted else set(USUAL_NAMES)
    width = Counter(len(cells) for _, cells in reversed(rows)).most_common(1)[0][0]
    ranks = []
    for (line, cells), (next_line, _) in itertools.pairwise([*rows, rows[-1]]):
        named = bool(names.intersection(map(fold, cells)))
        # pandas leaves its index without a name.
        filled = sum(map(bool, cells)) + (not cells[0] and all(cells[1:]))
        full = len(cells) == width and filled >= min(width, 2)
        ranks.append((named, len(cells) == width > 1, full))
        # A cell that says "text" below a header is data. But a row of two cells may be a title
        # if it has a gap below it, or a number or an empty cell in it.
        title = width == 2 and (
            wanted or next_line > line + 1 or any(map(_NOT_TEXT.fullmatch, cells))
        )
        settled = full and (width == 2 or (width > 2 and all(cells))) and not title
        if settled or len(ranks) == _HEADER_WITHIN:
            break
    best = max(ranks)
    return ranks.index(best), best[:2]


class _Parser:
    """Arrow would let a stray quote swallow rows, so quotes are checked before it parses."""

    def __init__(self, delimiter: str, quoted: bool, width: int, column: int, line: int) -> None:
        self._delimiter, self._quoted, self._line = delimiter, quoted, line
        self._names, self._column = [str(place) for place in range(width)], str(column)
        separator = re.escape(delimiter)
        cell = f'(?:(?:"[^"]*+")++|[^"{separator}\n][^{separator}\n]*+|)'
        row = f"{cell}(?:{separator}{cell})*+" if quoted else "[^\n]*+"
        self._rows = re.compile(f"(?:{row}\n)*+".encode())
        self._open_row = re.compile(f'(?:{cell}{separator})*+(?:"[^"]*+")*+"[^"]*+'.encode())
        self._checked = 0

    def complete(self, block: bytes) -> int:
        whole = self._rows.match(block)
        end = self._checked = whole.end() if whole else 0
        if end < len(block) and not self._open_row.fullmatch(block, end):
            raise self._bad_quote(block[:end])
        return end

    def parse(self, block: bytes) -> pa.ChunkedArray:
        if len(block) != self._checked:  # the file ends inside a cell
            raise self._bad_quote(b"")
        broken: list[str] = []

        def on_invalid(row: Any) -> str:
            if row.text.strip(f" \t{self._delimiter}"):
                broken.append(row.text)
            return "skip"

        table = pyarrow.csv.read_csv(
            pa.py_buffer(block),
            pyarrow.csv.ReadOptions(
                column_names=self._names, use_threads=False, block_size=len(block) + 1
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=self._quoted and '"',
                newlines_in_values=True,
                invalid_row_handler=on_invalid,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[self._column], column_types={self._column: pa.string()}
            ),
        )
        if broken:
            start = (b"\n" + block).find(f"\n{broken[0]}\n".encode())
            raise UnigramError(
                f"line {self._line + count_lines(block[:start]) + 1} does not have the header's "
                f"{len(self._names)} cells; quote cells that hold {self._delimiter!r}, "
                "or pass --format text for one text a line"
            )
        self._line += count_lines(block)
        self._checked = 0
        return table[0]

    def _bad_quote(self, before: bytes) -> UnigramError:
        return UnigramError(
            f"line {self._line + count_lines(before) + 1} opens a quoted cell that does not close "
            "properly; mend it, or pass --quoting none if quotes are plain text here"
        )
