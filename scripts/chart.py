"""Draw docs/chart.svg, for the README, from the overview tables in docs/benchmarks.md."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean

from suites.bench import UNSEEN
from suites.tables import read_table

DOCS = Path(__file__).parent.parent / "docs"
OURS, PEER = "#2f6fde", "#aab2c0"
TOP, ROW, BAR, WIDTH = 58, 28, 16, 170
LABELS = {
    "Ours, by default": "hf_unigram, default options",
    "Ours, `compression` and `space`": "hf_unigram, compression, boundaries=space",
    "Ours, `compression` and `phrase`": "hf_unigram, compression, boundaries=phrase",
}

Ratios = dict[str, list[float]]


def ratios(table: str, baseline: str, power: int) -> Ratios:
    """Each trainer's first figure for each corpus, over the baseline's and to this power."""
    rows = read_table(DOCS / "benchmarks.md", table)
    figures = {row["Trainer"]: [float(row[c].split(",")[0]) for c in UNSEEN] for row in rows}
    return {
        name: [(a / b) ** power for a, b in zip(values, figures[baseline], strict=True)]
        for name, values in figures.items()
    }


def panel(left: int, title: str, found: Ratios, show: Callable[[float], str]) -> Iterator[str]:
    scale = WIDTH / max(map(max, found.values()))
    yield f'<text x="{left}" y="44" font-weight="bold">{title}</text>'
    for row, (name, values) in enumerate(found.items()):
        y, low, mean, high = TOP + row * ROW, min(values), geometric_mean(values), max(values)
        colour, width = OURS if name in LABELS else PEER, math.ceil(scale * mean)
        yield f'<rect x="{left}" y="{y}" width="{width}" height="{BAR}" fill="{colour}"/>'
        start, end = left + scale * low, left + scale * high
        yield f'<path d="M{start:.0f} {y + BAR / 2}H{end:.0f}" stroke="#1c2330"/>'
        spread = f" ({show(low)} to {show(high)})" * (low < high)
        yield f'<text x="{end + 6:.0f}" y="{y + 12}" font-size="12">{show(mean)}{spread}</text>'


def main() -> None:
    speed = ratios("overview-time", "SentencePiece", -1)
    tokens = ratios("overview-quality", "BpeTrainer", -1)
    height = TOP + ROW * len(speed)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 960 {height}" '
        'font-family="sans-serif" font-size="13" fill="#1c2330">',
        f'<rect width="960" height="{height}" fill="#fff"/>',
        '<text x="10" y="18">Four corpora that took no part in tuning, on 2 cores. '
        "A bar is their geometric mean, and its line their range.</text>",
        *(
            f'<text x="310" y="{TOP + row * ROW + 12}" text-anchor="end">'
            f"{LABELS.get(name, name)}</text>"
            for row, name in enumerate(speed)
        ),
        *panel(320, "Training speed, against SentencePiece", speed, "{:.1f}×".format),
        *panel(640, "Tokens on held-out text, against BPE", tokens, "{:.0%}".format),
        "</svg>\n",
    ]
    (DOCS / "chart.svg").write_text("\n".join(parts), "utf-8")


if __name__ == "__main__":
    main()
