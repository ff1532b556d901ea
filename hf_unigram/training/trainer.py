"""Training a new tokenizer."""

from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import (
    PipelineOptions,
    TrainOptions,
)
from hf_unigram.corpus.mixing import Corpus, name_sources
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.pipeline import Json
from hf_unigram.text.presets import blank_tokenizer, check_special_tokens
from hf_unigram.text.vocabulary import Vocabulary
from hf_unigram.training.growing import grow, read_text
from hf_unigram.training.loop import OBJECTIVES
from hf_unigram.training.record import record
from hf_unigram.training.rules import Rules, boost_required


def train(corpus: Corpus, sizes: list[int], like: Any, settings: TrainOptions) -> list[Bundle]:
    """A tokenizer for each size, the smallest first, from one reading of the corpus."""
    base, config = _blank(like, settings)
    rules = Rules(base, settings)
    rules.room(sizes[0], len(rules.kept))
    rules.checked(settings.seed_pieces)
    text = read_text(name_sources(corpus, settings), base, settings)

    def model(size: int) -> Bundle:
        fit = grow(text, rules, {}, size, OBJECTIVES[settings.objective], settings)
        vocabulary = boost_required(base.refilled(fit.scores), rules.required)
        made = record(text, fit, settings)
        if like is not None:
            for name in ("pipeline", "prefix_space", "preset"):
                del made["options"][name]
        return Bundle(vocabulary, dict(config), made)

    return list(map(model, sizes))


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
