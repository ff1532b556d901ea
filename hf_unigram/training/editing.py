"""Extending and trimming: the training loop, with an existing tokenizer's scores held fixed."""

import dataclasses
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ExtendOptions, PruneOptions, TrimOptions
from hf_unigram.corpus.mixing import Corpus, name_sources
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.alphabet import ASCII, Atoms
from hf_unigram.training.em import EStep
from hf_unigram.training.growing import grow, listed
from hf_unigram.training.loop import Fit, Roles, prune
from hf_unigram.training.objectives import OBJECTIVES, Objective
from hf_unigram.training.record import record
from hf_unigram.training.rules import Rules, boost_required
from hf_unigram.training.text import TrainingText, read_text

# Added to log-probabilities while pruning, this makes the number of tokens count most.
_TOKEN_COST = 8.0


def extend(old: Bundle, corpus: Corpus, size: int, settings: ExtendOptions) -> Bundle:
    if settings.boundaries == "phrase":
        old = dataclasses.replace(old, vocabulary=old.vocabulary.across_words())
    base = old.vocabulary
    if size <= len(base):
        raise UnigramError(
            f"vocab_size is the new total, so it must be above the present {len(base)}"
        )
    if settings.objective == "likelihood":
        raise UnigramError(
            "old scores stay, so extend cannot fit a likelihood, and seeks the fewest tokens; "
            "drop objective, or train anew with like="
        )
    if settings.split_digits > 1:
        raise UnigramError("old scores stay, so extend cannot group digits; drop split_digits")
    # New pieces must not undo the way in which the old ones cut numbers.
    settings = dataclasses.replace(
        settings, split_digits=min(1, settings.split_digits + _digits(old))
    )
    rules, objective = _rules(old, settings), _objective(old, settings)
    rules.refuse_forbidden(rules.forbidden, base.learned)
    # ASCII that the old tokenizer did without is added only if the corpus has it.
    rules.kept = dict.fromkeys([*"".join(rules.required), *rules.required])
    rules.room(size, len(rules.kept | base.learned))
    text = read_text(name_sources(corpus, settings), rules, settings)
    fit, text = grow(text, rules, base.learned, size, objective, settings)
    entries = [*zip(base.pieces, base.scores, strict=True), *fit.scores.items()]
    vocabulary = boost_required(
        base.renumbered(entries), [p for p in rules.required if p in fit.scores]
    )
    made = record(text, fit, rules, settings, extended_from=len(base), scores=_scale(old))
    made["options"]["split_digits"] = _digits(old) or settings.split_digits
    return Bundle(vocabulary, dict(old.config), made)


def trim(old: Bundle, corpus: Corpus, size: int, settings: TrimOptions) -> Bundle:
    base = old.vocabulary
    if size > len(base):
        raise UnigramError(
            f"vocab_size must be at most the present {len(base)}; to add pieces, extend"
        )
    rules, objective = _rules(old, settings), _objective(old, settings)
    rules.kept |= dict.fromkeys(
        dataclasses.replace(rules.pieces, split_digits=_digits(old)).digit_groups
    )
    for piece in rules.required:
        if piece not in base.learned:
            raise UnigramError(
                f"the required piece {piece!r} is not in the tokenizer; extend it first"
            )
    ranked = sorted(
        (p for p in base.learned if p not in rules.forbidden), key=lambda p: -base.learned[p]
    )
    kept = {piece for piece in rules.kept if piece in base.learned}
    room = rules.room(size, len(kept))
    # Without byte fallback, ASCII that goes is lost. Only a very small vocabulary cannot afford it.
    ascii_characters = (
        base.learned.keys() & set(base.pipeline.spell(ASCII)) - rules.forbidden - kept
    )
    if 2 * len(ascii_characters) <= room:
        kept, room = kept | ascii_characters, room - len(ascii_characters)
    origin: dict[str, Any] = {
        "trimmed_from": len(base),
        "scores": _scale(old),
        "split_digits": _digits(old),
    }
    made: dict[str, Any] = {"options": origin}
    if corpus.is_given(settings):
        text = read_text(name_sources(corpus, settings), rules, settings)
        unknown = set(text.characters).difference(base.learned)
        kept.update(rules.alphabet(text.characters, text.character_counts, kept | unknown, room))
        fit = _needed(
            text, ranked, kept, rules.room(size, len(kept)), base.learned, objective, settings
        )
        kept.update(fit.scores)
        made = record(text, fit, rules, settings, **origin)
    elif settings.objective != TrimOptions.objective:
        raise UnigramError("objective weighs pieces on a corpus; give one, or drop objective")
    _fill(kept, ranked, size - len(base.reserved_ids))

    staying = kept | rules.reserved
    entries = enumerate(zip(base.pieces, base.scores, strict=True))
    vocabulary = base.renumbered(e for n, e in entries if e[0] in staying and base.ids[e[0]] == n)
    trimmed = Bundle(vocabulary, dict(old.config), made)
    trimmed.id_map = base.ids_in(vocabulary)
    return trimmed


def _rules(old: Bundle, settings: PruneOptions) -> Rules:
    if isinstance(old.vocabulary.pipeline.alphabet, Atoms):
        raise UnigramError(
            "a tokenizer of atoms cannot be extended or trimmed; train one with like="
        )
    return Rules(old.vocabulary, settings)


def _digits(model: Bundle) -> int:
    return int(model.record.get("options", {}).get("split_digits", 0))


def _needed(
    text: TrainingText,
    ranked: list[str],
    kept: set[str],
    room: int,
    scores: dict[str, float],
    objective: Objective,
    settings: TrimOptions,
) -> Fit:
    alphabet = kept.intersection(text.characters)
    weighted = text.within(alphabet)
    candidates, lattice = listed(ranked, alphabet, weighted)
    roles = Roles.of(candidates, kept, candidates.occurrences == 0, scores)
    return prune(
        candidates,
        EStep(lattice, weighted.counts, settings.workers),
        roles,
        room,
        objective,
        settings,
    )


def _fill(kept: set[str], ranked: list[str], size: int) -> None:
    """Add pieces in order, each with the characters that spell it, up to `size`."""
    characters = {piece for piece in ranked if len(piece) == 1}
    for piece in ranked:
        if len(kept) == size:
            return
        needed = {piece, *characters.intersection(piece)} - kept
        if len(kept) + len(needed) <= size:
            kept |= needed


def _scale(model: Bundle) -> str:
    """The objective whose scores the model has. Other trainers' are log-probabilities."""
    options = model.record.get("options", {})
    return str(options.get("scores") or options.get("objective") or "likelihood")


def _objective(model: Bundle, settings: PruneOptions) -> Objective:
    """The way of choosing pieces that was asked for, with scores on the model's own scale."""
    own, asked = OBJECTIVES[_scale(model)], OBJECTIVES[settings.objective]
    if own is asked:
        return own
    if own.penalty:
        raise UnigramError(
            "this tokenizer was trained for compression, so its scores are no probabilities; "
            "drop objective, or train anew with like="
        )
    return dataclasses.replace(asked, power=own.power, penalty=0.0, token_cost=_TOKEN_COST)
