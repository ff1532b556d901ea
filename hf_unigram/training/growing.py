"""Learning new pieces, from nothing or beside old ones whose scores stay fixed."""

import dataclasses
from collections.abc import Mapping

from hf_unigram.base.errors import warn
from hf_unigram.base.options import (
    ExtendOptions,
)
from hf_unigram.lattice.graph import Lattice
from hf_unigram.training.candidates import Candidates, Weighted
from hf_unigram.training.em import EStep, Expectations
from hf_unigram.training.loop import Fit, Roles, prune
from hf_unigram.training.objectives import Objective
from hf_unigram.training.phrases import with_phrases
from hf_unigram.training.rules import Rules
from hf_unigram.training.seeding import find_seeds
from hf_unigram.training.segmented import segment_texts
from hf_unigram.training.text import TrainingText

_UNSEEN_SCORE = -20.0  # for every piece, if none of them occurs in the text
_PHRASE_SEEDS = 3  # for each piece wanted. More are slower, and no better.
_CHANCE_USES_IN_A_SAMPLE = 2  # being drawn is itself a chance


def grow(
    text: TrainingText,
    rules: Rules,
    old: Mapping[str, float],
    vocab_size: int,
    objective: Objective,
    options: ExtendOptions,
) -> tuple[Fit, TrainingText]:
    """The pieces to add to `old` and the reserved ones, to reach `vocab_size`.

    Returns them with the text that they were fitted to, which for phrases may be a smaller sample.
    """
    if text.atoms is not None:
        rules = text.atoms.numbered(rules)
    staying = {**rules.kept, **old}
    room = rules.room(vocab_size, len(staying))
    characters = rules.alphabet(text.characters, text.character_counts, staying, room)
    staying |= dict.fromkeys(characters)
    target = room - len(characters)
    alphabet = set(text.characters).intersection(staying)
    # Seeds that are settled already, one way or the other, leave fewer to choose from.
    settled = sum(len(p) > 1 and alphabet.issuperset(p) for p in (*staying, *rules.forbidden))
    size = objective.seeds * target + settled + 1

    def seed(words: Weighted) -> tuple[Candidates, Lattice]:
        if rules.seeds:
            return listed([*staying, *rules.seeds], alphabet, words)
        found = find_seeds(words, size, target + settled, rules.pieces.max_length_in_word, options)
        if not old:
            return found
        seeds = found[0].spell()
        del found  # its lattice is as large as the next one
        return listed([*staying, *seeds], alphabet, words)

    e_step: Expectations
    if rules.pieces.boundaries == "phrase" and alphabet:
        while not (segmented := segment_texts(text, alphabet, rules.pieces, options)):
            text = text.halved()
        candidates, e_step = with_phrases(
            segmented,
            *seed(segmented.units.words),
            int(_PHRASE_SEEDS * target) + settled + 1,
            rules.pieces,
            options,
        )
    else:
        words = text.within(alphabet)
        candidates, lattice = seed(words)
        e_step = EStep(lattice, words.counts, options.workers)

    if text.sample.threshold:
        objective = dataclasses.replace(objective, chance_uses=_CHANCE_USES_IN_A_SAMPLE)
    fit = Fit({}, _UNSEEN_SCORE - objective.penalty, 0.0)
    if len(candidates):
        roles = Roles.of(candidates, staying, rules.excluded(candidates), old)
        fit = prune(candidates, e_step, roles, target, objective, options)
    unseen = {piece: fit.unseen_score for piece in staying if piece not in fit.scores}
    fit.scores = {p: score for p, score in (fit.scores | unseen).items() if p not in old}
    reached = len(rules.base.reserved_ids) + len(old) + len(fit.scores)
    if reached < vocab_size:
        warn(f"made {reached:,} pieces, not {vocab_size:,}: {_shortage(options)} lower vocab_size")
    return fit, text


def _shortage(options: ExtendOptions) -> str:
    if options.seed_pieces:
        return "too few seed_pieces; add more, or"
    if options.max_piece_length == 1:
        return "the corpus has no more characters, so"
    return "the corpus is too small; add more, or"


def listed(pieces: list[str], alphabet: set[str], text: Weighted) -> tuple[Candidates, Lattice]:
    """Candidates from those of `pieces` that the alphabet can spell."""
    possible = [piece for piece in dict.fromkeys(pieces) if piece and alphabet.issuperset(piece)]
    return Candidates.from_list(possible, text)
