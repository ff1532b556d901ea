"""Making a tokenizer from a corpus: from nothing, or from another tokenizer."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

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
def train(data: Any = ..., *, vocab_size: int = ..., **options: Any) -> UnigramModel: ...
@overload
def train(
    data: Any = ..., *, vocab_size: Sequence[int], **options: Any
) -> dict[int, UnigramModel]: ...
def train(
    data: Any = None,
    *,
    vocab_size: int | Sequence[int] = DEFAULT_VOCAB_SIZE,
    files: Any = None,
    sources: Any = None,
    like: Any = None,
    **options: Any,
) -> UnigramModel | dict[int, UnigramModel]:
    """Train a Unigram tokenizer.

    Args:
        data: texts, batches of texts, a Dataset or IterableDataset, Arrow data, `{word: count}`
            or the result of `count`.
        vocab_size: special tokens and bytes included. Several sizes give a model for each.
        files: paths, globs, folders or URLs.
        sources: `{name: files or data}`, to mix by `weights` or `temperature`.
        like: a tokenizer whose pipeline and special tokens the new one takes.
        **options: the fields of `hf_unigram.base.options.TrainOptions`.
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
    model: Any,
    data: Any = None,
    vocab_size: int | None = None,
    *,
    files: Any = None,
    sources: Any = None,
    **options: Any,
) -> UnigramModel:
    """Add the pieces that help most on a corpus, up to `vocab_size` in all.

    Every old id and score, the special tokens and the pipeline stay. `model` is anything that
    `load` opens; the corpus and `options` are as in `train`.
    """
    settings, size, old = ExtendOptions.parse(options), check_vocab_size(vocab_size), load(model)
    return UnigramModel.of(editing.extend(old, Corpus(data, files, sources), size, settings))


def trim(
    model: Any,
    data: Any = None,
    vocab_size: int | None = None,
    *,
    files: Any = None,
    sources: Any = None,
    **options: Any,
) -> UnigramModel:
    """Keep the `vocab_size` pieces that a corpus needs most or, without one, the best scored.

    Scores and order stay. The result's `id_map` takes old ids to new ones.
    """
    settings, size, old = TrimOptions.parse(options), check_vocab_size(vocab_size), load(model)
    return UnigramModel.of(editing.trim(old, Corpus(data, files, sources), size, settings))


def count(data: Any = None, *, files: Any = None, like: Any = None, **options: Any) -> WordCounts:
    """Count a corpus's words, to train from many times.

    It takes the corpus that `train` takes, counts too. With no pipeline options, the counts serve
    every pipeline that works word by word. For any other, give `train`'s pipeline options.
    """
    settings, pipeline = CountForOptions.parse(options), None
    if like is not None or settings.changed(PipelineOptions):
        pipeline = blank(like, settings).vocabulary.pipeline.for_training
    return count_parts(resolve(data, files, settings), settings, settings.budget.tally, pipeline)
