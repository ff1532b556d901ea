"""Training a new tokenizer."""

from collections.abc import Iterable, Sequence
from typing import Any, overload

from hf_unigram.corpus.mixing import name_sources
from hf_unigram.errors import UnigramError
from hf_unigram.model import UnigramModel
from hf_unigram.options import DEFAULT_VOCAB_SIZE, PipelineOptions, TrainOptions, check_vocab_size
from hf_unigram.pipeline import Json
from hf_unigram.presets import blank_tokenizer, check_special_tokens
from hf_unigram.training.growing import grow, read_text
from hf_unigram.training.pruning import OBJECTIVES
from hf_unigram.training.record import record
from hf_unigram.training.rules import Rules, favour
from hf_unigram.vocabulary import Vocabulary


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
        **options: the fields of `hf_unigram.options.TrainOptions`.
    """
    settings = TrainOptions.parse(options)
    several = isinstance(vocab_size, Iterable) and not isinstance(vocab_size, str)
    asked: Any = vocab_size if several else [vocab_size]
    sizes = sorted(set(map(check_vocab_size, asked))) or [check_vocab_size(0)]
    base, config = _blank(like, settings)
    rules = Rules(base, settings)
    rules.room(sizes[0], len(rules.kept))
    rules.checked(settings.seed_pieces)
    text = read_text(name_sources(data, files, sources, settings), base, settings)

    def model(size: int) -> UnigramModel:
        fit = grow(text, rules, {}, size, OBJECTIVES[settings.objective], settings)
        vocabulary = favour(base.refilled(fit.scores), rules.required)
        made = record(text, fit, settings)
        if like is not None:
            for name in ("pipeline", "prefix_space", "preset"):
                del made["options"][name]
        return UnigramModel(vocabulary, dict(config), made)

    return {size: model(size) for size in sizes} if several else model(sizes[0])


def _blank(like: Any, settings: TrainOptions) -> tuple[Vocabulary, Json]:
    if like is None:
        spec, config = blank_tokenizer(settings)
        return Vocabulary(spec), config
    from hf_unigram.formats.loading import load

    for name in sorted(settings.changed(PipelineOptions).keys() - {"special_tokens"}):
        raise UnigramError(f"like= settles the pipeline and the preset; drop {name}, or drop like")
    check_special_tokens(settings.special_tokens)
    original = load(like)
    config = dict(original.config)
    if settings.special_tokens:
        listed = [*config.get("additional_special_tokens", ()), *settings.special_tokens]
        config["additional_special_tokens"] = list(dict.fromkeys(listed))
    return original.vocabulary.with_special_tokens(settings.special_tokens), config
