"""The result of an evaluation or a cross-check: as a table, as JSON and as a page."""

import json
from collections.abc import Sized
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.errors import printable

RARE = 10  # uses, below which a model learns little about a piece
_MOST_LOST = 0.01  # of the bytes; a tokenizer that loses more is never marked best
Metrics = dict[str, float]


@dataclass(frozen=True)
class Metric:
    label: str
    form: str
    better: int = 0  # 1 if higher is, -1 if lower is


METRICS = {
    "seconds": Metric("Training seconds", ",.2f", -1),
    "peak_megabytes": Metric("Training peak MB", ",.0f", -1),
    "vocab_size": Metric("Vocabulary size", ",.0f"),
    "tokens": Metric("Tokens", ",.0f"),
    "bytes_a_token": Metric("Bytes a token", ".3f", 1),
    "tokens_a_word": Metric("Tokens a word", ".3f", -1),
    "byte_fallback_share": Metric("Byte-fallback tokens", ".3%"),
    "unknown_share": Metric("Unknown tokens", ".3%"),
    "lost_share": Metric("Text lost to them", ".3%"),
    "round_trip_failures": Metric("Round-trip failures", ",.0f"),
    "vocabulary_use": Metric("Vocabulary used", ".1%", 1),
    "renyi_efficiency": Metric("Rényi efficiency", ".4f", 1),
    "likelihood_bits_a_byte": Metric("Likelihood, bits a byte", ".4f", -1),
    "unigram_bits_a_byte": Metric("Unigram bits a byte", ".4f", -1),
    "bigram_bits_a_byte": Metric("Bigram bits a byte", ".4f", -1),
    "morpheme_f1": Metric("Morpheme F1", ".3f", 1),
    "cost_spread": Metric("Dearest / cheapest source", ".2f", -1),
    "vocabulary_overlap": Metric("Pieces shared with ours", ".1%"),
    "score_correlation": Metric("Score correlation with ours", ".3f"),
    "cut_agreement": Metric("Cuts shared with ours, F1", ".3f"),
    "id_mismatches": Metric("Our model here: texts with other ids", ",.0f"),
}


@dataclass(frozen=True)
class Audit:
    """What is wrong with one vocabulary. Where an attribute is a dict, its values are numbers of
    uses.

    Attributes:
        unused: Pieces that never occur.
        rare: Pieces that occur, but fewer than ten times.
        one_document: Pieces that occur more than once, all in one document.
        never_chosen: Pieces whose own text is cut into other pieces. It is None if the kind of
            tokenizer hides this.
        unknown_characters: Characters that become the unknown token.
        byte_characters: Characters that are spelled in bytes.
        round_trip_failures: Excerpts of texts that decoding changes, before and after.
    """

    unused: list[str]
    rare: dict[str, int]
    one_document: dict[str, int]
    never_chosen: list[str] | None
    unknown_characters: dict[str, int]
    byte_characters: dict[str, int]
    round_trip_failures: list[tuple[str, str]]


FINDINGS = {
    "unused": "Unused pieces",
    "rare": f"Pieces used 1 to {RARE - 1} times",
    "one_document": "Pieces repeated in one document only",
    "never_chosen": "Pieces never chosen for their own text",
    "unknown_characters": "Unknown characters",
    "byte_characters": "Characters spelled in bytes",
}


@dataclass(frozen=True)
class Cell:
    text: str
    best: bool = False


@dataclass
class Report:
    """What `evaluate` and `crosscheck` return. Its dicts are keyed by the tokenizers' names.

    Attributes:
        overall: The metrics on all the text, such as `bytes_a_token`.
        groups: The same for each source. They are empty if the text came from one source.
        samples: A few texts, each as the stretches that its tokens cover and its number of tokens.
        notes: Remarks, such as that a peer did not finish training.
        audits: Each vocabulary's `Audit`.
        audited_on: A sentence that says on which text the pieces were counted.
    """

    overall: dict[str, Metrics] = field(default_factory=dict)
    groups: dict[str, dict[str, Metrics]] = field(default_factory=dict)
    samples: dict[str, list[tuple[list[str], int]]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    audits: dict[str, Audit] = field(default_factory=dict)
    audited_on: str = ""

    @property
    def id_mismatches(self) -> int:
        """After `crosscheck`, the number of texts to which a peer's runtime gave other ids."""
        return int(sum(metrics.get("id_mismatches", 0) for metrics in self.overall.values()))

    def rows(self) -> list[tuple[Metric, list[Cell]]]:
        """A row a metric, with a cell a tokenizer."""
        columns = list(self.overall.values())
        present = [key for key in METRICS if any(key in column for column in columns)]
        return [(METRICS[key], _cells(key, columns)) for key in present]

    def group_rows(self) -> list[tuple[str, list[Cell]]]:
        """Bytes a token: a row a source, with a cell a tokenizer."""
        columns = list(self.groups.values())
        groups = columns[0] if columns else ()
        return [
            (group, _cells("bytes_a_token", [own[group] for own in columns])) for group in groups
        ]

    def audit_rows(self) -> list[tuple[str, list[Cell]]]:
        """How many of each finding: a row a kind, with a cell an audited tokenizer."""

        def cell(found: Sized | None) -> Cell:
            return Cell("-" if found is None else f"{len(found):,}")

        return [
            (label, [cell(getattr(audit, kind)) for audit in self.audits.values()])
            for kind, label in FINDINGS.items()
        ]

    def to_json(self) -> str:
        """Give the report as JSON.

        Returns:
            The text of the metrics, notes and audits.
        """
        return json.dumps(
            {
                "overall": self.overall,
                "groups": self.groups,
                "notes": self.notes,
                "audited_on": self.audited_on,
                "audits": {name: asdict(audit) for name, audit in self.audits.items()},
            },
            indent=2,
        )

    def to_html(self) -> str:
        """Give the report as a web page.

        Returns:
            One page, which loads nothing and runs no script.
        """
        import jinja2

        source = Path(__file__).with_name("report.html").read_text("utf-8")
        page = jinja2.Environment(autoescape=True).from_string(source)
        return page.render(report=self, findings=FINDINGS, printable=printable)

    def save_html(self, path: StrPath) -> None:
        """Write the page of `to_html`.

        Args:
            path: The file to write.

        Raises:
            OSError: If the file cannot be written.
        """
        with staged_file(path) as staged:
            staged.write_text(self.to_html(), "utf-8", "replace")

    def add_to_card(self, model: Any, name: str | None = None) -> None:
        """Show a tokenizer's metrics in a model's card, from the next time that it is saved.

        Args:
            model: The `UnigramModel` whose card gets them.
            name: The tokenizer's name in this report; by default, the first one's.

        Raises:
            KeyError: If the report has no tokenizer of that name.
        """
        model.record["metrics"] = self.overall[name or next(iter(self.overall))]


def _cells(key: str, columns: list[Metrics]) -> list[Cell]:
    metric, values = METRICS[key], [column[key] for column in columns if key in column]
    fair = [c[key] for c in columns if key in c and c.get("lost_share", 0) <= _MOST_LOST]
    ranked = metric.better and fair and values[1:]
    best = max(fair, key=lambda value: metric.better * value) if ranked else None
    return [
        Cell(format(column[key], metric.form), column[key] == best) if key in column else Cell("-")
        for column in columns
    ]
