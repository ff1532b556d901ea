"""Which runs of a pipeline's units may be a piece."""

import itertools
import re
from dataclasses import dataclass

from hf_unigram.base.errors import MAX_PIECE_LENGTH, UnigramError
from hf_unigram.base.options import PieceOptions
from hf_unigram.text.alphabet import BYTE_CHARACTERS, Atoms, Bytes
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.presets import LOOKS_LIKE_BYTE
from hf_unigram.text.steps import backend_normalizer, backend_of

# Longer candidates crowd out good ones in text without spaces, but code has long names.
_USUAL_LENGTH, _LONGER, _USUAL_PHRASE = 16, 32, 48
ANYWHERE = "word"  # as `boundaries`: no rule beyond the pipeline's own cut


@dataclass(frozen=True)
class PieceRules:
    pipeline: Pipeline
    boundaries: str
    split_digits: int
    max_length: int
    max_length_in_word: int  # lower only for phrases
    max_phrase_words: int

    @classmethod
    def of(cls, pipeline: Pipeline, options: PieceOptions) -> "PieceRules":
        """The options, with defaults that suit the pipeline."""
        boundaries: str = options.boundaries or _usual_boundaries(pipeline)
        if isinstance(pipeline.alphabet, Atoms) or options.seed_pieces:
            boundaries = ANYWHERE  # a user's own candidates may cross scripts, and must match
        longer = isinstance(pipeline.alphabet, Bytes) or pipeline.has_own_cut
        in_word = options.max_piece_length or (_LONGER if longer else _USUAL_LENGTH)
        length = options.max_piece_length or (_USUAL_PHRASE if boundaries == "phrase" else in_word)
        rules = cls(
            pipeline, boundaries, options.split_digits, length, in_word, options.max_phrase_words
        )
        rules._check()
        return rules

    @property
    def keeps_to_words(self) -> bool:
        """Whether a piece is all whitespace, or has none but a leading space."""
        uncut = self.boundaries == "space" and self.pipeline.keeps_texts_whole
        return self.pipeline.cuts_at_spaces or self.boundaries == "script" or uncut

    @property
    def digit_groups(self) -> list[str]:
        """The runs of digits that must all be pieces."""
        sizes = range(1, self.split_digits + 1) if self.split_digits > 1 else ()
        return ["".join(run) for n in sizes for run in itertools.product("0123456789", repeat=n)]

    def spelled(self, piece: str) -> str:
        """A piece that a user names, as the vocabulary spells it."""
        space = re.escape(self.pipeline.space)
        blank = space + r" \t\r\n"
        one_word = re.fullmatch(f"[{blank}]+|[ {space}]?[^{blank}▁]+", piece)
        spelled = self.pipeline.spell(piece)
        if len(spelled) > MAX_PIECE_LENGTH or LOOKS_LIKE_BYTE.fullmatch(piece):
            advice = f"keep it within {MAX_PIECE_LENGTH} characters, and unlike <0x41>"
        elif self.keeps_to_words and not one_word:
            advice = "give whitespace alone or one word after at most a space, or train phrases"
        else:
            return spelled
        raise UnigramError(f"{piece!r} cannot be a piece: {advice}")

    def check_can_match(self, piece: str) -> None:
        """Refuse a piece, as a user names it, that the pipeline never lets the model see."""
        pipeline = self.pipeline
        text = piece.replace(pipeline.space, " ")
        if len(text) == 1 or isinstance(pipeline.alphabet, Atoms):
            return
        # The dashes keep its spaces from being trimmed.
        normalized = backend_normalizer(pipeline.normalizers)(f"-{text}-")
        words = backend_of(pre_tokenizers=[step.json for step in pipeline.cuts]).encode(text).tokens
        if any(token["content"] in text for token in pipeline.added):
            advice = "it holds a special or user token; leave that out"
        elif text not in normalized.replace(pipeline.space, " "):
            advice = "the normaliser changes it; give it in its normalised form"
        elif not any(text in word.replace(pipeline.space, " ") for word in words):
            advice = "the pipeline cuts it apart; give its parts, or put it in user_tokens"
        else:
            return
        raise UnigramError(f"the required piece {piece!r} could never be used: {advice}")

    def _check(self) -> None:
        if isinstance(self.pipeline.alphabet, Bytes):
            # ByteLevel's decoder takes these characters for bytes, in added tokens too.
            for content in (token["content"] for token in self.pipeline.added):
                if not content.isascii() and set(content) <= set(BYTE_CHARACTERS):
                    raise UnigramError(
                        f"ByteLevel cannot decode the token {content!r}; "
                        "spell it in ASCII, or put it in required_pieces"
                    )
        steps = [step.json for step in (*self.pipeline.normalizers, *self.pipeline.cuts)]
        if any(step["type"] == "ByteLevel" for step in steps):
            raise UnigramError("to train with ByteLevel, make it the pre-tokenizer's last step")
        if self.split_digits and isinstance(self.pipeline.alphabet, Atoms):
            raise UnigramError(
                "pieces are runs of whole atoms, so split_digits cannot apply; drop it"
            )
        if self.split_digits > 1 and self.pipeline.has_own_cut:
            cuts = backend_of(pre_tokenizers=[step.json for step in self.pipeline.cuts])
            runs = re.findall(r"\d+", "-".join(cuts.encode("1234567890" * 2 + "123").tokens))
            if any(len(run) % self.split_digits for run in runs[1:]):
                raise UnigramError(
                    f"this pipeline cuts numbers, but not in groups of {self.split_digits} from "
                    "the right; have it keep digits together, or drop split_digits"
                )


def _usual_boundaries(pipeline: Pipeline) -> str:
    if pipeline.keeps_texts_whole:
        return "phrase"
    return "space" if pipeline.has_own_cut else "script"
