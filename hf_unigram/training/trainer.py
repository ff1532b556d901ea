"""Training a new tokenizer."""

from typing import Any

from hf_unigram.base.options import TrainOptions
from hf_unigram.corpus.mixing import Corpus, name_sources
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.training.blank import blank
from hf_unigram.training.growing import grow
from hf_unigram.training.objectives import objective_for
from hf_unigram.training.record import record
from hf_unigram.training.rules import Rules, boost_required
from hf_unigram.training.text import read_text


def train(corpus: Corpus, sizes: list[int], like: Any, options: TrainOptions) -> list[Bundle]:
    """A tokenizer for each size, the smallest first, from one reading of the corpus."""
    empty = blank(like, options)
    rules = Rules(empty.vocabulary, options)
    rules.room(sizes[0], len(rules.kept))
    text = read_text(name_sources(corpus, options), rules, options)

    def model(size: int) -> Bundle:
        objective = objective_for(options.objective, rules.pieces.boundaries, size)
        fit, fitted = grow(text, rules, {}, size, objective, options)
        scores = rules.with_digit_groups(fit.scores)
        if text.atoms is None:
            vocabulary = boost_required(rules.base.refilled(scores), rules.required)
        else:
            vocabulary = text.atoms.filled(rules, scores)
        return Bundle(
            vocabulary, dict(empty.config), record(fitted, fit, rules, options, like is None)
        )

    return list(map(model, sizes))
