"""Tables of results, on standard output."""

from typing import TYPE_CHECKING

from hf_unigram.base.errors import printable
from hf_unigram.cli.display import console

if TYPE_CHECKING:
    from hf_unigram.evaluation.report import Cell


def print_table(corner: str, names: list[str], rows: list[tuple[str, list["Cell"]]]) -> None:
    from rich.box import SIMPLE_HEAD
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(Text(printable(name)), justify="right", overflow="fold") for name in names)
    table = Table(corner, *columns, box=SIMPLE_HEAD)
    for label, cells in rows:
        table.add_row(
            Text(printable(label)), *(Text(c.text, "bold green" if c.best else "") for c in cells)
        )
    console().print(table)
