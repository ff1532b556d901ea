"""The page's tables, each under a comment such as `<!-- training -->`."""

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Row:
    table: str
    key: dict[str, str]  # the first columns, which tell rows apart
    values: dict[str, str]


def _find(text: str, table: str) -> re.Match[str] | None:
    return re.search(rf"<!-- {table} -->\n((?:\|.*\n)*)", text)


def read_table(page: Path, table: str) -> list[dict[str, str]]:
    found = _find(page.read_text("utf-8"), table)
    lines = [line[2:-2].split(" | ") for line in found[1].splitlines()] if found else []
    return [dict(zip(lines[0], cells, strict=True)) for cells in lines[2:]]


def write_row(page: Path, row: Row) -> None:
    """Replace the row with this key, or add it, if the page has its table."""
    text, new = page.read_text("utf-8"), row.key | row.values
    if not (found := _find(text, row.table)):
        return
    rows = [new if row.key.items() <= old.items() else old for old in read_table(page, row.table)]
    rows += [new] * (new not in rows)
    grid = [list(new), ["---"] * len(new), *([old.get(name, "-") for name in new] for old in rows)]
    table = f"<!-- {row.table} -->\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in grid)
    page.write_text(text.replace(found[0], table), "utf-8")
