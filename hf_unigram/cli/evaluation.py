"""`evaluate` and `crosscheck`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import hf_unigram
from hf_unigram.base.atomic import check_writable
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import DEFAULT_VOCAB_SIZE, CrosscheckOptions, ReadOptions
from hf_unigram.cli import parameters
from hf_unigram.cli.display import console, logger
from hf_unigram.cli.tables import print_table

if TYPE_CHECKING:
    from hf_unigram.evaluation.report import Report

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
_html = click.option(
    "--html",
    type=Path,
    metavar="PATH",
    help="Also write a page with the audit's lists and sample cuts.",
)


@parameters.command(ReadOptions)
@parameters.model
@parameters.files
@click.option(
    "--against",
    multiple=True,
    metavar="MODEL",
    help="Another tokenizer, of any kind; repeat for more.",
)
@click.option(
    "--fit",
    multiple=True,
    metavar="PATH",
    help="Training text, for the n-gram models and the audit; repeat for more.",
)
@click.option("--audit/--no-audit", default=True, help="Look for pieces that earn no place.")
@click.option("--morphemes", metavar="PATH", help="Gold cuts: lines such as lowest<TAB>low est.")
@click.option("--update-card", is_flag=True, help="Put the metrics in MODEL's card.")
@_json
@_html
@parameters.sources
def evaluate(
    model: str,
    against: tuple[str, ...],
    fit: tuple[str, ...],
    update_card: bool,
    as_json: bool,
    html: Path | None,
    **options: Any,
) -> None:
    """Measure tokenizers side by side on held-out text."""
    from hf_unigram.corpus.readers.sources import Locations

    if html:
        check_writable(html, folder=False)
    own = hf_unigram.load(model) if update_card and Path(model).is_dir() else None
    if update_card and not (own and own.record):
        raise UnigramError("--update-card needs the folder of a tokenizer that hf_unigram trained")
    report = hf_unigram.evaluate([model, *against], fit=Locations(fit) or None, **options)
    _show(report, as_json, html)
    if own:
        report.add_to_card(own)
        from hf_unigram.formats.saving import save_card

        save_card(own, model)


@parameters.command(CrosscheckOptions)
@parameters.files
@click.option("--vocab-size", default=DEFAULT_VOCAB_SIZE, help="For all three trainers.")
@_json
@_html
def crosscheck(as_json: bool, html: Path | None, **options: Any) -> None:
    """Train beside SentencePiece and UnigramTrainer, and run our model in their runtimes."""
    if html:
        check_writable(html, folder=False)
    report = hf_unigram.crosscheck(**options)
    _show(report, as_json, html)
    if report.id_mismatches:
        raise UnigramError(
            f"a peer's runtime gave other ids on {report.id_mismatches} texts; please report it"
        )


def _show(report: "Report", as_json: bool, html: Path | None) -> None:
    if as_json:
        print(report.to_json())
    else:
        print_table(
            "", list(report.overall), [(metric.label, cells) for metric, cells in report.rows()]
        )
        if report.group_rows():
            print_table("Bytes a token", list(report.groups), report.group_rows())
        if report.audits:
            print_table("Vocabulary audit", list(report.audits), report.audit_rows())
            console().print(f"{report.audited_on} --html and --json list them.")
    for note in report.notes:
        logger.warning(note)
    if html:
        report.save_html(html)
        logger.info("Saved %s", html)
