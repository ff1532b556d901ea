"""Learning new pieces, from nothing or beside old ones whose scores stay fixed."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from hf_unigram.corpus.mixing import count_sources
from hf_unigram.errors import warn
from hf_unigram.options import (
    ExtendOptions,
    PieceOptions,
    PipelineOptions,
    PruneOptions,
    TrimOptions,
)
from hf_unigram.pipeline import Json
from hf_unigram.runtime.splitters import choose_splitter
from hf_unigram.training.boundaries import CharacterClasses
from hf_unigram.training.candidates import Candidates
from hf_unigram.training.pruning import Fit, Objective, Roles, prune
from hf_unigram.training.rules import Rules
from hf_unigram.training.seeding import find_seeds
from hf_unigram.training.text import TrainingText, Weighted, prepare
from hf_unigram.vocabulary import Vocabulary


def read_text(named: dict[str, list[Any]], base: Vocabulary, options: TrimOptions) -> TrainingText:
    """Count the sources, and cut their words as `base` would."""
    boundaries, split_digits = "space", False
    if isinstance(options, PieceOptions):
        # A user's own candidates may cross scripts, and must be able to match.
        boundaries = "space" if options.seed_pieces else options.boundaries
        split_digits = options.split_digits
    sources = count_sources(named, options, [token["content"] for token in base.added])
    classes = CharacterClasses(boundaries, split_digits, base.space)
    return prepare(sources, choose_splitter(base), classes, options)


def grow(
    text: TrainingText,
    rules: Rules,
    old: Mapping[str, float],
    vocab_size: int,
    objective: Objective,
    options: ExtendOptions,
) -> Fit:
    """The pieces to add to `old` and the reserved ones, to reach `vocab_size`."""
    staying = {**rules.kept, **old}
    room = rules.room(vocab_size, len(staying))
    characters = rules.alphabet(text, staying, room)
    staying |= dict.fromkeys(characters)
    target = room - len(characters)
    alphabet = set(text.characters).intersection(staying)
    weighted = text.within(alphabet)

    if options.seed_pieces:
        seeds = rules.checked(options.seed_pieces)
        candidates = listed([*staying, *seeds], alphabet, weighted)
    else:
        spoken_for = sum(
            len(piece) > 1 for piece in (*staying, *rules.forbidden) if alphabet.issuperset(piece)
        )
        size = objective.seeds * target + spoken_for + 1
        candidates = find_seeds(weighted, size, target + spoken_for, options)
        if old:
            seeds = candidates.spell(np.arange(len(candidates)))
            del candidates
            candidates = listed([*staying, *seeds], alphabet, weighted)

    fit = Fit({}, -objective.penalty - 20.0, 0.0)
    if len(candidates):
        longer = [piece for piece in staying if len(piece) > 1]
        required = (candidates.lattice.length == 1) | candidates.among(longer)
        roles = Roles(
            required, rules.excluded(candidates) & ~required, fixed_scores(candidates, old)
        )
        fit = prune(candidates, weighted.counts, roles, target, objective, options)
    unseen = {piece: fit.unseen_score for piece in staying if piece not in fit.scores}
    fit.scores = {
        piece: score for piece, score in (fit.scores | unseen).items() if piece not in old
    }
    reached = len(rules.base.reserved_ids) + len(old) + len(fit.scores)
    if reached < vocab_size:
        cause = (
            "seed_pieces has too few that occur"
            if options.seed_pieces
            else "the corpus is too small"
        )
        warn(f"made {reached:,} pieces, not {vocab_size:,}: {cause}; add more, or lower vocab_size")
    return fit


def listed(pieces: list[str], alphabet: set[str], text: Weighted) -> Candidates:
    """Candidates from those of `pieces` that the alphabet can spell."""
    return Candidates.from_list(
        list(filter(alphabet.issuperset, dict.fromkeys(filter(None, pieces)))), text
    )


def fixed_scores(candidates: Candidates, scores: Mapping[str, float]) -> Any:
    if not scores:
        return np.full(len(candidates), np.nan)
    return np.array(
        [scores.get(piece, np.nan) for piece in candidates.spell(np.arange(len(candidates)))]
    )


def record(text: TrainingText, fit: Fit, options: PruneOptions, **more: Any) -> Json:
    """What the card tells of a run. Lists of pieces are a user's text, so only their sizes show."""
    shown = [
        field
        for group in (PruneOptions, PieceOptions, PipelineOptions)
        if isinstance(options, group)
        for field in fields(group)
    ]
    values = {field.name: getattr(options, field.name) for field in shown}
    settings = {
        name: len(value) if isinstance(value, tuple) else value
        for name, value in values.items()
        if value != ()
    }
    expected = (
        {"bytes_a_token": round(text.size / (fit.tokens * text.unit), 3)} if fit.tokens else {}
    )
    return {"options": more | settings, "corpus": text.statistics | expected}
