"""Which pieces a vocabulary must have, and which it may not."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import PieceOptions, PruneOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import to_symbols
from hf_unigram.runtime.encoder import Encoder
from hf_unigram.text.alphabet import Atoms
from hf_unigram.text.piece_rules import ANYWHERE, PieceRules
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.presets import LOOKS_LIKE_BYTE, special_token
from hf_unigram.text.vocabulary import SCORE_STEP, Vocabulary
from hf_unigram.training.candidates import Candidates

_ALPHABET_SHARE = 0.75  # of the free places: past it, rare characters give way to longer pieces
_USUAL_COVERAGE = 0.99995


class Rules:
    """`kept` pieces stay whatever the text. `forbidden` ones are never learned."""

    def __init__(self, base: Vocabulary, options: PruneOptions) -> None:
        self.base = base
        # Trimming makes no pieces, so it must see every run that an old one may match.
        shape = options if isinstance(options, PieceOptions) else PieceOptions()
        self.pieces = PieceRules.of(_training_pipeline(base), shape)
        if not isinstance(options, PieceOptions):
            self.pieces = replace(self.pieces, boundaries=ANYWHERE)
        self.reserved = {base.pieces[number] for number in base.reserved_ids}
        self.seeds = list(map(self.pieces.spelled, shape.seed_pieces))
        required = [piece for piece in options.required_pieces if piece not in self.reserved]
        self.required = list(map(self.pieces.spelled, required))
        for piece, spelled in zip(required, self.required, strict=True):
            if spelled not in base.learned:
                self.pieces.check_can_match(piece)
        staying = self.required + self.pieces.digit_groups
        self.kept = dict.fromkeys([*base.basic_characters(staying), *staying])
        forbidden = set(map(base.pipeline.spell, options.forbidden_pieces))
        self.forbidden = forbidden | self.reserved
        self.refuse_forbidden(forbidden, [*self.kept, *self.reserved])
        # Without byte fallback a character that is left out is lost.
        self.coverage = options.character_coverage or (_USUAL_COVERAGE if base.byte_fallback else 1)
        if isinstance(base.pipeline.alphabet, Atoms):
            self.kept = {}  # they are known once the text has been read, and its atoms numbered

    def refuse_forbidden(self, forbidden: set[str], staying: Iterable[str]) -> None:
        for piece in sorted(forbidden.intersection(staying)):
            raise UnigramError(f"{piece!r} has to stay in this vocabulary, and cannot be forbidden")

    def room(self, vocab_size: int, staying: int) -> int:
        """The places left beside the reserved pieces and `staying` others."""
        minimum = len(self.base.reserved_ids) + staying
        if vocab_size < minimum:
            raise UnigramError(
                f"vocab_size {vocab_size} is too small: the minimum is {minimum}, "
                "for the special tokens, bytes and pieces that are always kept; raise it"
                + ", or train with byte_fallback=False (--no-byte-fallback)"
                * self.base.byte_fallback
            )
        return vocab_size - minimum

    def alphabet(
        self, characters: str, counts: Array, given: Iterable[str], room: int
    ) -> list[str]:
        """Of a text's characters, the commonest first, the further ones that become pieces."""
        covered, settled = np.cumsum(counts), self.forbidden.union(given)
        enough = np.searchsorted(covered, self.coverage * covered[-1]) + 1
        needed = [
            c for c in characters[: None if self.coverage == 1 else enough] if c not in settled
        ]
        if self.base.byte_fallback and self.coverage < 1:
            return needed[: int(_ALPHABET_SHARE * room + 0.5)]
        if len(needed) > room:
            raise UnigramError(
                f"vocab_size is {len(needed) - room:,} too small for the {len(needed):,} "
                f"characters or atoms that cover {100 * self.coverage:g}% of this text; "
                "raise it, or lower character_coverage"
            )
        return needed

    def with_digit_groups(self, scores: dict[str, float]) -> dict[str, float]:
        """Give the groups one score, from the digits' share of the text.

        Any Viterbi then takes the fewest groups. Where those tie the longest last piece wins, which
        groups from the right, in runtimes without a pre-tokenizer too.
        """
        groups = self.pieces.digit_groups
        if not groups:
            return scores
        share = np.logaddexp.reduce([scores[group] for group in groups]) - np.log(len(groups))
        return scores | dict.fromkeys(groups, float(min(share, -1) // SCORE_STEP * SCORE_STEP))

    def excluded(self, candidates: Candidates) -> Array:
        like_bytes = candidates.where("<", LOOKS_LIKE_BYTE.fullmatch)
        return np.logical_or(like_bytes, candidates.among(self.forbidden))


def _training_pipeline(base: Vocabulary) -> Pipeline:
    """Pinned pieces are cut out of the text, so that no learned piece can compete with one."""
    pipeline = base.pipeline.for_training
    pinned = {number: base.pieces[number] for number in base.pinned_ids}
    tokens = [
        special_token(number, piece) | {"special": False}
        for number, piece in pinned.items()
        if len(piece) > 1 and base.space not in piece and piece.isprintable()
    ]
    return replace(pipeline, added=[*pipeline.added, *tokens]) if tokens else pipeline


def boost_required(vocabulary: Vocabulary, pieces: list[str]) -> Vocabulary:
    """Raise the pieces' scores until each beats its own parts, so that it is really used."""
    while pieces:
        cuts = Encoder(vocabulary).segment(to_symbols(Ragged.from_strings(pieces))).to_lists()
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
