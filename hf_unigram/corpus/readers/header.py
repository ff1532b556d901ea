"""The separator, the header and the text column of a CSV or TSV file, from its first rows."""

import csv
import itertools
import re
import statistics
from typing import NamedTuple

from hf_unigram.base.columns import USUAL_NAMES, choose_column, fold
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ReadOptions

_NUMBER = re.compile(r"(?i)[-+\s.,:/%]*\d[-+\d\s.,:/%]*(e[-+]?\d+)?|true|false|nan?|null")
Rows = dict[int, list[str]]  # cells, by the number of their row's last line


class Layout(NamedTuple):
    delimiter: str
    quotes: list[str]  # the quote characters that are possible, where "" is for none
    header_line: int
    width: int
    column: int


def find_layout(head: bytes, usual: str, options: ReadOptions) -> Layout:
    lines = head[:100_000].decode(errors="ignore").replace("\r", "").split("\n")
    names = (
        set()
        if options.no_header
        else {*map(fold, [options.column] if options.column else USUAL_NAMES)}
    )
    tables = {
        gap: _table(lines, gap, names, options) for gap in options.delimiter or usual + ",;\t|"
    }
    tops = {gap: next(iter(rows.items())) for gap, rows in tables.items()}
    ranks = {gap: (_has_name(top, names), len(top) > 1) for gap, (_, top) in tops.items()}
    gap, *rivals = (gap for gap in ranks if ranks[gap] == max(ranks.values()))
    (line, header), rows = tops[gap], list(tables[gap].values())
    if options.no_header:
        if rivals and len(header) > 1:
            raise UnigramError(f"{gap!r} or {rivals[0]!r} may separate the cells; pass --delimiter")
        line, header = 0, [str(place + 1) for place in range(len(header))]
    elif not options.column and not _is_header(header, rows[1:]):
        raise UnigramError(
            f"line {line} may be the header, a title or data; pass --no-header, or --column "
            f"with the header's name for the text (it reads {', '.join(map(repr, header))[:200]})"
        )
    below = rows if options.no_header else rows[1:]
    holds_text = {
        n: fold(n) in names or not _is_numeric(below, at) for at, n in enumerate(header) if n
    }
    if header.count(column := choose_column(holds_text, options.column)) > 1:
        raise UnigramError(f"line {line}, the header, has {column!r} twice; rename one of them")
    # Some programs quote TSV cells and others do not, but a quoted header settles that.
    is_open = options.quoting == "auto" and gap == "\t" and not (line and '"' in lines[line - 1])
    quotes = ["", '"'] if is_open else ["" if options.quoting == "none" else '"']
    return Layout(gap, quotes, line, len(header), header.index(column))


def _table(lines: list[str], gap: str, names: set[str], options: ReadOptions) -> Rows:
    """The first rows that have the table's width, less any title."""
    reader = csv.reader(lines, delimiter=gap, quotechar=None if options.quoting == "none" else '"')
    rows = dict(itertools.islice(((reader.line_num, r) for r in reader if "".join(r).strip()), 50))
    named = [line for line in list(rows)[:10] if _has_name(rows[line], names)]
    widths = [len(rows[line]) for line in named or list(rows)[::-1]] or [1]
    width = max(widths) if named else statistics.mode(widths)
    rows = {line: cells for line, cells in rows.items() if len(cells) == width} or {1: [""]}
    # A spreadsheet pads a title with empty cells.
    top = next((n for n in rows if width == 1 or n in named or any(rows[n][1:])), min(rows))
    if width <= 2 and (below := [line for line in named if line in rows]) and below[0] > top:
        above = lines[below[0] - 2]  # a title can have as many cells as a narrow table
        if options.column or not above.strip(f"{gap} ") or (width == 2 and ", " in above):
            top = below[0]
    return {line: cells for line, cells in rows.items() if line >= top or options.no_header}


def _is_header(cells: list[str], below: list[list[str]]) -> bool:
    """It names a column of numbers, or has a usual name for text and heads no word list."""
    if cells[0] and any(map(_NUMBER.fullmatch, cells)):
        return False
    if len(cells) == 1 and all(row[0].isalpha() and row[0].isascii() for row in below):
        return fold(cells[0]) == "text"
    return _has_name(cells, {*USUAL_NAMES}) or any(
        _is_numeric(below, place) for place, name in enumerate(cells) if name or not place
    )


def _has_name(cells: list[str], names: set[str]) -> bool:
    return not names.isdisjoint(map(fold, cells))


def _is_numeric(rows: list[list[str]], place: int) -> bool:
    filled = [row[place] for row in rows if row[place].strip()]
    return bool(filled) and all(map(_NUMBER.fullmatch, filled))
