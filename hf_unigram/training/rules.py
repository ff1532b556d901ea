"""Which pieces a vocabulary must have, and which it may not."""

import re
from collections.abc import Iterable

import numpy as np

from hf_unigram.base.errors import MAX_PIECE_LENGTH, UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import PruneOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.runtime.encoder import Encoder
from hf_unigram.text.presets import LOOKS_LIKE_BYTE
from hf_unigram.text.vocabulary import SCORE_STEP, Vocabulary
from hf_unigram.training.candidates import Candidates
from hf_unigram.training.text import TrainingText

_ALPHABET_SHARE = 0.75  # of the free places: past it, rare characters give way to longer pieces


class Rules:
    """`kept` pieces stay whatever the text. `forbidden` ones are never learned."""

    def __init__(self, base: Vocabulary, options: PruneOptions) -> None:
        self.base = base
        self.reserved = {base.pieces[number] for number in base.reserved_ids}
        self.required = [p for p in self.checked(options.required_pieces) if p not in self.reserved]
        self.kept = dict.fromkeys([*base.basic_characters(self.required), *self.required])
        forbidden = {piece.replace(" ", base.space) for piece in options.forbidden_pieces}
        self.forbidden = forbidden | self.reserved
        self.refuse_forbidden(forbidden, [*self.kept, *self.reserved])
        # Without byte fallback a character that is left out is lost.
        self._coverage = options.character_coverage if base.byte_fallback else 1.0

    def refuse_forbidden(self, forbidden: set[str], staying: Iterable[str]) -> None:
        for piece in sorted(forbidden.intersection(staying)):
            raise UnigramError(f"{piece!r} has to stay in this vocabulary, and cannot be forbidden")

    def checked(self, pieces: Iterable[str]) -> list[str]:
        """A user's pieces, with spaces as the vocabulary spells them."""
        space = self.base.space
        blank = re.escape(space) + r" \t\r\n"
        possible = re.compile(f"[{blank}]+|{re.escape(space)}?[^{blank}▁]+")
        spelled = [piece.replace(" ", space) for piece in pieces]
        for piece in spelled:
            if (
                len(piece) > MAX_PIECE_LENGTH
                or not possible.fullmatch(piece)
                or LOOKS_LIKE_BYTE.fullmatch(piece)
            ):
                raise UnigramError(
                    f"{piece!r} cannot be a piece: give whitespace alone, or one word with at most "
                    f"a space before it; up to {MAX_PIECE_LENGTH} characters, and unlike <0x41>"
                )
        return spelled

    def room(self, vocab_size: int, staying: int) -> int:
        """The places left beside the reserved pieces and `staying` others."""
        minimum = len(self.base.reserved_ids) + staying
        if vocab_size < minimum:
            raise UnigramError(
                f"vocab_size {vocab_size} is too small: the minimum is {minimum}, "
                "for the special tokens, bytes and pieces that are always kept"
            )
        return vocab_size - minimum

    def alphabet(self, text: TrainingText, given: Iterable[str], room: int) -> list[str]:
        """The further characters that become pieces."""
        share = _ALPHABET_SHARE if self.base.byte_fallback else 1.0
        return text.alphabet(self._coverage, self.forbidden.union(given), int(share * room + 0.5))

    def excluded(self, candidates: Candidates) -> Array:
        like_bytes = candidates.where("<", LOOKS_LIKE_BYTE.fullmatch)
        return np.logical_or(like_bytes, candidates.among(self.forbidden))


def boost_required(vocabulary: Vocabulary, pieces: list[str]) -> Vocabulary:
    """Raise the pieces' scores until each beats its own parts, so that it is really used."""
    while pieces:
        cuts = Encoder(vocabulary).encode_words(Ragged.from_strings(pieces)).to_lists()
        raised = {
            piece: (sum(vocabulary.scores[part] for part in cut) // SCORE_STEP + 1) * SCORE_STEP
            for piece, cut in zip(pieces, cuts, strict=True)
            if len(cut) > 1
        }
        if not raised:
            break
        entries = zip(vocabulary.pieces, vocabulary.scores, strict=True)
        vocabulary = vocabulary.renumbered(
            (piece, raised.get(piece, score)) for piece, score in entries
        )
    return vocabulary
