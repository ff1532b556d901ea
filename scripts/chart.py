"""Draw docs/chart.svg, for the README, from the tables in docs/benchmarks.md."""

import re
from collections.abc import Iterator
from pathlib import Path

from suites.bench import SIZES
from suites.tables import read_table

DOCS = Path(__file__).parent.parent / "docs"
COLOURS = {"SentencePiece": "#2f6fde", "BpeTrainer": "#e8922a"}
BAR, GROUP, TOP, WIDTH = 13, 36, 62, 270


def panel(left: int, title: str, values: dict[tuple[str, str], float], form: str) -> Iterator[str]:
    yield f'<text x="{left}" y="46" font-weight="bold">{title}</text>'
    for row, corpus in enumerate(SIZES):
        top = TOP + row * GROUP
        yield f'<text x="{left + 50}" y="{top + 17}" text-anchor="end">{corpus}</text>'
        for place, (peer, colour) in enumerate(COLOURS.items()):
            value, y = values[peer, corpus], top + place * (BAR + 1)
            width = max(1, round(WIDTH * value / max(values.values())))
            yield f'<rect x="{left + 58}" y="{y}" width="{width}" height="{BAR}" fill="{colour}"/>'
            label = form.format(value)
            yield f'<text x="{left + 63 + width}" y="{y + 11}" font-size="11">{label}</text>'


def column(table: str, name: str, pattern: str) -> dict[tuple[str, str], float]:
    rows = (row for row in read_table(DOCS / "benchmarks.md", table) if row["Peer"] in COLOURS)
    return {(row["Peer"], row["Corpus"]): float(re.findall(pattern, row[name])[0]) for row in rows}


def main() -> None:
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 800 285" '
        'font-family="sans-serif" font-size="13" fill="#1c2330">',
        '<rect width="800" height="285" fill="#fff"/>',
        *(
            f'<text x="{10 + 170 * place}" y="20" fill="{colour}">■ against {peer}</text>'
            for place, (peer, colour) in enumerate(COLOURS.items())
        ),
        *panel(
            10, "Training: times as fast", column("training", "Times as fast", r"[\d.]+"), "{:.0f}×"
        ),
        *panel(
            410,
            "Held-out text: more bytes a token",
            column("quality", "Bytes a token", r"\((.*)%"),
            "{:+.1f}%",
        ),
        "</svg>\n",
    ]
    (DOCS / "chart.svg").write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
