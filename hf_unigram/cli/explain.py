"""`explain`: why a text is cut as it is."""

import math
from itertools import cycle
from typing import TYPE_CHECKING

import click

import hf_unigram
from hf_unigram.base.errors import printable
from hf_unigram.cli import parameters
from hf_unigram.cli.display import console

if TYPE_CHECKING:
    from rich.console import Console

    from hf_unigram.runtime.distribution import Edge

_COLOURS = (
    "black on bright_cyan",
    "black on bright_yellow",
    "black on bright_green",
    "black on bright_magenta",
)
_FAINTEST = 0.0005  # pieces less likely than this are left out of the drawing


@parameters.command()
@parameters.model
@click.argument("text")
@click.option("--nbest", default=5, help="How many segmentations to list.")
def explain(model: str, text: str, nbest: int) -> None:
    """Show a text's best cuts, their probabilities, and its lattice."""
    loaded, screen = hf_unigram.load(model), console()
    best, total = loaded.nbest(text, nbest), loaded.log_prob(text)
    print_cut(screen, best[0][0], "Best cut: ")
    screen.print("Ids:     ", *loaded.encode(text))
    ways = loaded.count_segmentations(text)
    count = f"{ways:,}" if ways < 10**15 else f"about 10^{math.log10(ways):.0f}"
    entropy = f"entropy {loaded.entropy(text):.3f} nats"
    screen.print(f"Segmentations: {count}; log probability {total:.3f}; {entropy}")
    screen.print("\nProbability      Score  Pieces", style="bold")
    for pieces, score in best:
        print_cut(screen, pieces, f"{math.exp(score - total):11.4f} {score:10.3f}  ")
    screen.print("\nLattice: the chance that a segmentation has each piece", style="bold")
    for word in _words(loaded.lattice(text)):
        for line in draw(word):
            screen.print(line, no_wrap=True, overflow="ellipsis")


def print_cut(screen: "Console", pieces: list[str], label: str = "") -> None:
    """The pieces in colours, after a label. A line ends only between two pieces."""
    from rich.text import Text

    line = Text(label)
    for place, (piece, colour) in enumerate(zip(pieces, cycle(_COLOURS))):
        shown = Text.assemble((_visible(piece), colour), ("|" * (place + 1 < len(pieces)), "dim"))
        if place and line.cell_len + shown.cell_len > screen.width:
            screen.print(line, soft_wrap=True)
            line = Text(" " * len(label))
        line += shown
    screen.print(line, soft_wrap=True)


def draw(edges: list["Edge"]) -> list[str]:
    """One stretch of the lattice: its text, and under it a line for each edge, in its place."""
    from rich.cells import cell_len

    symbols = {edge.start: edge.piece for edge in sorted(edges, key=lambda edge: -edge.end)}
    text = "".join(symbols[start] for start in sorted(symbols))
    lines = [f"\n{'':18}{_visible(text)}"]
    for edge in edges:
        if edge.posterior >= _FAINTEST:
            indent = " " * cell_len(_visible(text[: edge.start - edges[0].start]))
            bar = "█" * round(10 * edge.posterior)
            lines.append(f"{edge.posterior:6.3f} {bar:10} {indent}{_visible(edge.piece)}")
    return lines


def _words(edges: list["Edge"]) -> list[list["Edge"]]:
    """The edges, divided wherever none crosses."""
    groups: list[list[Edge]] = []
    reach = 0
    for edge in edges:
        if edge.start >= reach:
            groups.append([])
        groups[-1].append(edge)
        reach = max(reach, edge.end)
    return groups


def _visible(piece: str) -> str:
    return printable(piece).replace(" ", "·")
