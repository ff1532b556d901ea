"""Making a tokenizer from a corpus: from nothing, or from another tokenizer."""

from collections.abc import Iterable, Sequence
from typing import Any, Unpack, overload

from hf_unigram.base.inputs import Data, Files, Sources, TokenizerSource
from hf_unigram.base.keywords import CountForKeywords, ExtendKeywords, TrainKeywords, TrimKeywords
from hf_unigram.base.options import (
    DEFAULT_VOCAB_SIZE,
    CountForOptions,
    ExtendOptions,
    PipelineOptions,
    TrainOptions,
    TrimOptions,
    check_vocab_size,
)
from hf_unigram.corpus.counting import count_parts
from hf_unigram.corpus.counts import WordCounts
from hf_unigram.corpus.mixing import Corpus
from hf_unigram.corpus.readers.sources import resolve
from hf_unigram.formats.loading import load
from hf_unigram.model import UnigramModel
from hf_unigram.training import editing, trainer
from hf_unigram.training.blank import blank


@overload
def train(
    data: Data | None = ...,
    *,
    vocab_size: int = ...,
    files: Files | None = ...,
    sources: Sources | None = ...,
    like: TokenizerSource | None = ...,
    **options: Unpack[TrainKeywords],
) -> UnigramModel: ...
@overload
def train(
    data: Data | None = ...,
    *,
    vocab_size: Sequence[int],
    files: Files | None = ...,
    sources: Sources | None = ...,
    like: TokenizerSource | None = ...,
    **options: Unpack[TrainKeywords],
) -> dict[int, UnigramModel]: ...
def train(
    data: Data | None = None,
    *,
    vocab_size: int | Sequence[int] = DEFAULT_VOCAB_SIZE,
    files: Files | None = None,
    sources: Sources | None = None,
    like: TokenizerSource | None = None,
    **options: Unpack[TrainKeywords],
) -> UnigramModel | dict[int, UnigramModel]:
    """Train a Unigram tokenizer.

    The same corpus and options always give the same tokenizer. A corpus that is too small for
    `vocab_size` gives a smaller one, with an `UnigramWarning`.

    Args:
        data: The corpus as texts, batches of texts, a `Dataset` or `IterableDataset`, Arrow or
            pandas data, `{word: count}`, or the result of `count`.
        vocab_size: The number of pieces, special tokens and byte pieces included. Give a list to
            train several sizes from one reading of the corpus.
        files: The corpus as paths, globs, folders or URLs.
        sources: The corpus as `{name: files or data}`, to mix by `weights` or `temperature`.
        like: A tokenizer whose special tokens and templates the new one takes. If it is a Unigram
            tokenizer, its pipeline is taken too.

    Returns:
        The tokenizer, or `{size: tokenizer}` for a list of sizes.

    Raises:
        UnigramError: If an option is unknown, out of range or contradicts another; if the corpus is
            missing, empty or unreadable; or if `vocab_size` is too small.
    """
    settings = TrainOptions.parse(options)
    several = isinstance(vocab_size, Iterable) and not isinstance(vocab_size, str)
    asked: Any = vocab_size if several else [vocab_size]
    sizes = sorted(set(map(check_vocab_size, asked))) or [check_vocab_size(0)]
    models = list(
        map(UnigramModel.of, trainer.train(Corpus(data, files, sources), sizes, like, settings))
    )
    return dict(zip(sizes, models, strict=True)) if several else models[0]


def extend(
    model: TokenizerSource,
    data: Data | None = None,
    vocab_size: int | None = None,
    *,
    files: Files | None = None,
    sources: Sources | None = None,
    **options: Unpack[ExtendKeywords],
) -> UnigramModel:
    """Add the pieces that save the most tokens on a corpus.

    Every old id and score stays, and so do the special tokens and the pipeline.

    Args:
        model: A tokenizer, or anything that `load` opens.
        data: The corpus as texts or a dataset, as in `train`.
        vocab_size: The size of the result, old pieces included. It must be given.
        files: The corpus as paths, globs, folders or URLs.
        sources: The corpus as named parts to mix, as in `train`.

    Returns:
        A new tokenizer, with the added pieces after the old ones.

    Raises:
        UnigramError: If `vocab_size` is not above the present size, if the tokenizer is one of
            atoms, if `objective` is not `"compression"` (the default here), or as in `train`.
    """
    settings, size, old = ExtendOptions.parse(options), check_vocab_size(vocab_size), load(model)
    return UnigramModel.of(editing.extend(old, Corpus(data, files, sources), size, settings))


def trim(
    model: TokenizerSource,
    data: Data | None = None,
    vocab_size: int | None = None,
    *,
    files: Files | None = None,
    sources: Sources | None = None,
    **options: Unpack[TrimKeywords],
) -> UnigramModel:
    """Keep the pieces that a corpus needs most or, without a corpus, the best-scored ones.

    The pieces keep their scores and their order. Here `objective` defaults to `"compression"`.

    Args:
        model: A tokenizer, or anything that `load` opens.
        data: The corpus as texts or a dataset, as in `train`.
        vocab_size: The size of the result. It must be given.
        files: The corpus as paths, globs, folders or URLs.
        sources: The corpus as named parts to mix, as in `train`.

    Returns:
        A new tokenizer, whose `id_map` takes old ids to new ones.

    Raises:
        UnigramError: If `vocab_size` is above the present size or too small for the pieces that
            must stay, if the tokenizer is one of atoms, or as in `train`.
    """
    settings, size, old = TrimOptions.parse(options), check_vocab_size(vocab_size), load(model)
    return UnigramModel.of(editing.trim(old, Corpus(data, files, sources), size, settings))


def count(
    data: Data | None = None,
    *,
    files: Files | None = None,
    like: TokenizerSource | None = None,
    **options: Unpack[CountForKeywords],
) -> WordCounts:
    """Count a corpus's words once, to train from them many times.

    With no pipeline options, the counts serve every pipeline that cuts text at whitespace. For any
    other, such as a `split_pattern` or phrases, pass the pipeline options that you will train with.
    Counts for phrases hold the corpus's distinct texts, whole.

    Args:
        data: The corpus as texts or a dataset, as in `train`, or earlier counts.
        files: The corpus as paths, globs, folders or URLs. Files of counts are merged.
        like: The tokenizer that you will pass to `train` as `like`.

    Returns:
        The `WordCounts`, which `train`, `extend` and `trim` take in place of text.

    Raises:
        UnigramError: If an option is invalid, if the corpus cannot be read, or if earlier counts
            were made for another pipeline.
    """
    settings, pipeline = CountForOptions.parse(options), None
    if like is not None or settings.changed(PipelineOptions):
        pipeline = blank(like, settings).vocabulary.pipeline.for_training
    return count_parts(resolve(data, files, settings), settings, settings.budget.tally, pipeline)
