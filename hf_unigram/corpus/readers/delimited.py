"""CSV and TSV. The first rows settle the separator and the header, and Arrow parses the rest."""

import csv
import itertools
import re
import statistics
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.csv as arrow_csv

from hf_unigram.base.arrow import Batch, from_arrow, from_strings
from hf_unigram.base.columns import USUAL_NAMES, choose_column, fold
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers import text
from hf_unigram.corpus.readers.lines import count_lines

_NUMBER = re.compile(r"(?i)[-+\s.,:/%]*\d[-+\d\s.,:/%]*(e[-+]?\d+)?|true|false|nan?|null")
_ENTRY = re.compile(r"[^\W\d]{1,20}([-' ][^\W\d]{1,20})?")  # in a list of words
_QUOTED = '(?:"[^"]*+")'
_CELL = {"none": "[^{0}\n]*+", "auto": '(?!")[^{0}\n]*+'}  # by `quoting`; {0} is the separator
_CELL["double"] = f"(?:{_QUOTED}++|{_CELL['auto']})"
_HIDDEN_CR = b"\xff"  # Arrow would end a row at a lone CR, and UTF-8 never holds this byte
Table = dict[int, list[str]]  # cells, by the number of their row's last line


def read_delimited(chunks: Iterator[bytes], usual: str, options: ReadOptions) -> Iterator[Batch]:
    lines = text.whole_lines(text.from_old_mac(chunks), options.reading_budget)
    blocks = (block.removesuffix(b"\n") + b"\n" for block in lines)
    if (head := b"".join(itertools.islice(blocks, 2))).strip():
        rows = _Rows(head[:100_000].decode(errors="ignore").replace("\r", ""), usual, options)
        body = itertools.chain([head.split(b"\n", rows.line)[-1]], blocks)
        yield from map(rows.parse, text.whole_records(body, rows.check, options.reading_budget))


def _find_table(lines: list[str], usual: str, options: ReadOptions) -> tuple[str, Table]:
    """The separator that shows a header with the text's name, or else more than one column."""
    names = [] if options.no_header else [options.column] if options.column else USUAL_NAMES
    tables, ranks, quote = {}, {}, None if options.quoting == "none" else '"'
    for gap in options.delimiter or usual + ",;\t|":
        reader = csv.reader(lines, delimiter=gap, quotechar=quote)
        filled = ((reader.line_num, cells) for cells in reader if "".join(cells).strip())
        rows = dict(itertools.islice(filled, 50))
        named = [n for n in list(rows)[:10] if {*map(fold, rows[n])} & {*map(fold, names)}]
        tables[gap] = _without_title(rows or {1: [""]}, named, lines, options)
        top = min(tables[gap])
        ranks[gap] = (top in named, len(tables[gap][top]) > 1)
    gap, *rivals = (gap for gap in ranks if ranks[gap] == max(ranks.values()))
    if options.no_header and rivals and ranks[gap][1]:
        raise UnigramError(f"{gap!r} or {rivals[0]!r} may separate the cells; pass --delimiter")
    return gap, tables[gap]


def _without_title(rows: Table, named: list[int], lines: list[str], options: ReadOptions) -> Table:
    """A title has another width than the table, or is padded to that width with empty cells."""
    usual_width = statistics.mode(map(len, reversed(rows.values())))
    header = max(named, key=lambda line: len(rows[line]), default=0)
    width = len(rows[header]) if named else usual_width
    rows = {line: cells for line, cells in rows.items() if len(cells) == width}
    top = next((n for n in rows if width == 1 or n == header or any(rows[n][1:])), min(rows))
    if width <= 2 and header > top:  # a narrow table's title must be set apart, or read like prose
        is_title = header - 1 not in rows or re.match("#|.*, ", lines[header - 2])
        top = header if is_title or options.column else top
    return {line: cells for line, cells in rows.items() if line >= top or options.no_header}


def _text_column(line: int, rows: list[list[str]], options: ReadOptions) -> int:
    """A header must name a column of numbers, or have a usual name and head no list of words."""
    header = [str(n + 1) for n in range(len(rows[0]))] if options.no_header else rows.pop(0)
    below = [[row[at] for row in rows if row[at].strip()] for at in range(len(header))]
    numeric = [bool(cells) and all(map(_NUMBER.fullmatch, cells)) for cells in below]
    is_list = len(header) == 1 and all(map(_ENTRY.fullmatch, below[0]))
    is_named = {*map(fold, header)} & ({"text"} if is_list else {*USUAL_NAMES})
    is_data = header[0] and any(map(_NUMBER.fullmatch, header))  # pandas writes ",0"
    if not (options.no_header or options.column) and (is_data or not (is_named or any(numeric))):
        raise UnigramError(
            f"line {line} may be the header, a title or data; pass --no-header, or --column "
            f"with the header's name for the text (it reads {', '.join(map(repr, header))[:200]})"
        )
    names = {fold(options.column or "text"), *USUAL_NAMES}
    holds_text = {name: fold(name) in names or not numeric[at] for at, name in enumerate(header)}
    column = choose_column({name: holds_text[name] for name in header if name}, options.column)
    if header.count(column) > 1:
        raise UnigramError(f"line {line}, the header, has {column!r} twice; rename one of them")
    return header.index(column)


class _Rows:
    """Arrow would let a stray quote swallow rows, so each block is checked before it is parsed."""

    def __init__(self, head: str, usual: str, options: ReadOptions) -> None:
        lines = head.split("\n")
        self._gap, table = _find_table(lines, usual, options)
        self.line, self._checked = 0 if options.no_header else min(table), 0
        header, self._width = lines[self.line - 1] if self.line else "", len(table[min(table)])
        self._column = str(_text_column(self.line, list(table.values()), options))
        # Some programs quote TSV cells and others do not, but a quoted header settles that.
        is_quoted = options.quoting == "auto" and (self._gap != "\t" or '"' in header)
        self._quoting: str = "double" if is_quoted else options.quoting
        self._is_padded = header.count(f"{self._gap} ") == self._width - 1 > 0
        if self._width == 1 and not all(self._gap in line for line in lines[self.line :] if line):
            self._gap = "\x1f"  # a lone column has no separator, so its commas need no quotes

    def check(self, block: bytes) -> int:
        """How much of the block is whole rows."""
        match = self._match(block, self._quoting)
        if match.end() == len(block):
            self._checked = match.end(1)
            return self._checked
        line = self.line + count_lines(match[1]) + 1
        fitting = [way for way in ("none", "double") if self._match(block, way).end() == len(block)]
        if self._quoting != "auto" or not fitting:
            raise self._bad_row(line, block[match.end(1) :])
        spans_lines = any(row.count(b'"') % 2 for row in block.split(b"\n"))
        if len(fitting) > 1 and (spans_lines or not re.search(rb'[^\t\n]""|""[^\t\r\n]', block)):
            raise UnigramError(
                f"the quote on line {line} may enclose a cell or be plain text; "
                "pass --quoting double or --quoting none"
            )
        self._quoting = fitting[-1]  # where both fit, a doubled quote has shown which is meant
        return self.check(block)

    def _match(self, block: bytes, quoting: str) -> re.Match[bytes]:
        """Full or blank rows, and then perhaps one whose quoted cell goes on in the next block."""
        gap = re.escape(self._gap)
        cell = _CELL[quoting].format(gap)
        before = cell + gap + " ?+" * self._is_padded
        row = f"(?:{before}){{{self._width - 1}}}+{cell}\r*\n|[{gap} \t\r]*+\n"
        unfinished = f'(?:{before})*+{_QUOTED}*+"[^"]*+\\Z' if quoting == "double" else ""
        return next(re.finditer(f"((?:{row})*+)(?:{unfinished})?".encode(), block))

    def parse(self, block: bytes) -> Batch:
        if len(block) != self._checked:  # the file ends inside a cell
            raise self._bad_row(self.line + 1, block)
        self.line, self._checked = self.line + count_lines(block), 0
        block = b"\n" + block  # or Arrow would take a cell's leading U+FEFF for a BOM
        if self._is_padded:
            gap, quoted = re.escape(self._gap), f"{_QUOTED}*+" * (self._quoting == "double")
            block = re.sub(f"(?:({gap}) ?|(\n))({quoted})".encode(), rb"\1\2\3", block)
        block = re.sub(rb"\r(?!\r*\n)", _HIDDEN_CR, block) if b"\r" in block else block
        names, column = list(map(str, range(self._width))), self._column
        sizes = arrow_csv.ReadOptions(use_threads=False, block_size=len(block), column_names=names)
        parsing = arrow_csv.ParseOptions(newlines_in_values=True, delimiter=self._gap)
        parsing.quote_char = self._quoting == "double" and '"'
        parsing.invalid_row_handler = lambda blank_row: "skip"
        types = arrow_csv.ConvertOptions(include_columns=[column], column_types={column: "binary"})
        cells = arrow_csv.read_csv(pa.py_buffer(block), sizes, parsing, types)[0]
        if _HIDDEN_CR in block:
            return from_strings([c.replace(_HIDDEN_CR, b"\r").decode() for c in cells.to_pylist()])
        return from_arrow(cells.combine_chunks().view(pa.string()))

    def _bad_row(self, line: int, rest: bytes) -> UnigramError:
        fault, option = f"is not a row of width {self._width}", "--delimiter or --format text"
        if b'"' in rest.partition(b"\n")[0] and self._quoting != "none":
            fault, option = f"leaves a quote open, or {fault}", "--quoting none for plain quotes"
        return UnigramError(f"line {line} {fault}; mend it, or pass {option}")
