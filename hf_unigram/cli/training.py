"""`train` and `count`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import hf_unigram
from hf_unigram.base.atomic import check_writable
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.heap import use_one_heap
from hf_unigram.base.options import DEFAULT_VOCAB_SIZE, CountForOptions, TrainOptions
from hf_unigram.cli import held_out, parameters
from hf_unigram.cli.display import logger

if TYPE_CHECKING:
    from hf_unigram.model import UnigramModel

_BAR_WIDTH = 40
_like = click.option(
    "--like", metavar="MODEL", help="Take this tokenizer's pipeline and special tokens."
)


@parameters.command(TrainOptions)
@parameters.files
@click.option(
    "--vocab-size",
    default=str(DEFAULT_VOCAB_SIZE),
    metavar="N[,N...]",
    help="Special tokens and bytes included. Several sizes get a subfolder each.",
)
@parameters.output()
@click.option(
    "--held-out",
    "unseen",
    multiple=True,
    metavar="[NAME=]PATH",
    help="Text that is not trained on, to compare the sizes on; repeat for more.",
)
@_like
@parameters.sources
def train(vocab_size: str, output: Path, unseen: tuple[str, ...], **options: Any) -> None:
    """Train a tokenizer on text, or on word counts."""
    started, sizes = time.perf_counter(), _parse_sizes(vocab_size)
    check_writable(output, folder=True)
    sources = held_out.checked(unseen, options)
    use_one_heap()
    models = hf_unigram.train(vocab_size=sizes, **options)
    for size, model in models.items():
        model.save_pretrained(output / str(size) if len(models) > 1 else output)
    if len(models) > 1 and not sources:
        _plot_sizes(list(models.values()))
    summarise(list(models.values()), output, started)
    if sources:
        held_out.compare(models, sources, options)


@parameters.command(CountForOptions)
@parameters.files
@parameters.output("The .parquet file to write.")
@_like
def count(output: Path, **options: Any) -> None:
    """Count a corpus's words once, or merge counts, for many runs of train."""
    if output.suffix.lower() != ".parquet":
        raise UnigramError(
            f"name the output NAME.parquet, not {output.name}, so that train knows it"
        )
    check_writable(output, folder=False)
    use_one_heap()
    counts = hf_unigram.count(**options)
    if not counts.totals.bytes:
        raise UnigramError("the corpus is empty; check the files, or the column")
    logger.info("Saved the counts to %s", counts.save(output))


def summarise(models: list["UnigramModel"], output: Path, started: float) -> None:
    corpus = models[-1].record.get("corpus", {})
    for name, (before, after) in corpus.get("shares_before_and_after_mixing", {}).items():
        logger.info("%s: %.1f%% of the text, %.1f%% after mixing", name, 100 * before, 100 * after)
    sizes = ", ".join(f"{model.vocab_size:,}" for model in models)
    notes = [f"{time.perf_counter() - started:.1f} s"]
    if "bytes_a_token" in corpus and len(models) == 1:
        notes.append(f"about {corpus['bytes_a_token']:.2f} bytes a token on this text")
    if "sampled_words" in corpus:
        share = corpus["sampled_words"] / corpus["distinct_words"]
        notes.append(f"fitted on a sample of {share:.0%} of it")
    logger.info("Saved %s pieces to %s (%s)", sizes, output, "; ".join(notes))


def _parse_sizes(text: str) -> list[int]:
    parts = text.split(",")
    if not all(
        part.strip().replace("_", "").isdecimal() and part.strip()[0] != "0" for part in parts
    ):
        raise UnigramError(
            f"--vocab-size takes a size such as 32000, or sizes such as 8000,16000; not {text!r}"
        )
    return [int(part.replace("_", "")) for part in parts]


def _plot_sizes(models: list["UnigramModel"]) -> None:
    corpora = [model.record["corpus"] for model in models]
    rates = [corpus.get("bytes_a_token", 1.0) for corpus in corpora]
    logger.info(
        "On the training text, which overstates a larger size; --held-out measures on other text:"
    )
    logger.info("%10s %16s %14s", "size", "tokens", "bytes a token")
    for model, corpus, rate in zip(models, corpora, rates, strict=True):
        bar = "█" * round(_BAR_WIDTH * min(rates) / rate)
        logger.info(
            "%10s %16s %14.3f  %s", f"{len(model):,}", f"{corpus['bytes'] / rate:,.0f}", rate, bar
        )
