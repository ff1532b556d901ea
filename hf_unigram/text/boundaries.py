"""Which characters may share a piece."""

import string
from itertools import pairwise

import numpy as np
import regex

from hf_unigram.base.jit import Array
from hf_unigram.base.symbols import END, to_text
from hf_unigram.text import segments
from hf_unigram.text.piece_rules import PieceRules
from hf_unigram.text.pipeline import WHITESPACE_CUT
from hf_unigram.text.words import WordCutter

# ISO 15924 codes of the scripts in common use. All others, mostly historic, share one class.
_SCRIPTS = (
    "Cyrl Grek Arab Hebr Deva Hang Thai Beng Guru Gujr Orya Taml Telu Knda Mlym Sinh Laoo Tibt "
    "Mymr Geor Armn Ethi Khmr Mong Thaa Syrc Nkoo Cher Cans Bopo Yiii Tfng Adlm Olck Mtei Vaii "
    "Java Bali Sund Copt"
)
# Japanese mixes Han, kana and the long-vowel mark within a word.
_SCRIPT_SETS = [
    r"\p{sc=Latn}",
    r"[\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}ー]",
    r"\p{sc=Zyyy}",
    *(rf"\p{{sc={script}}}" for script in _SCRIPTS.split()),
]
PUNCTUATION = segments.FIRST_SCRIPT + 3  # with digits and symbols: the third of those sets
# Scripts without spaces. We cannot tell their words, so a piece may reach over their punctuation.
_UNSPACED = r"[\p{sc=Hani}\p{sc=Hira}\p{sc=Kana}ー\p{Line_Break=SA}\p{sc=Tibt}\p{sc=Yiii}]"


class CharacterClasses:
    """A class for each code point, worked out as characters turn up. See `segments.py`."""

    def __init__(self, rules: PieceRules, every_character: bool) -> None:
        space, boundaries = rules.pipeline.space, rules.boundaries
        self.table = np.zeros(END + 1, np.uint8)
        self.table[END] = segments.SKIPPED
        # The first rule that matches decides. SentencePiece refuses NUL in a piece, and reads
        # U+2581 as a space.
        awkward = "[\0▁]".replace(space, "")
        self._rules = [(awkward, segments.ALONE if every_character else segments.SKIPPED)]
        if rules.keeps_to_words or boundaries == "phrase":
            self._rules += [
                (regex.escape(space), segments.SPACE),
                ("[ \t\r\n]", segments.WHITESPACE),
            ]
        if rules.split_digits:
            self._rules.append((r"\p{Nd}", segments.ALONE))
        if boundaries == "phrase":
            self._rules.append((_UNSPACED, segments.UNSPACED))
        if boundaries in ("script", "phrase"):
            self._rules.append((r"[\p{M}\u200c\u200d]", segments.JOINING))
            self._rules += zip(_SCRIPT_SETS, range(segments.FIRST_SCRIPT + 1, 256), strict=False)
        self._rules.append(("(?s).", segments.FIRST_SCRIPT))

    def learn(self, codes: Array) -> None:
        """Threads may call this at once: they can only write the same values."""
        pending = set(to_text(codes[self.table[codes] == segments.UNCLASSED]))
        for pattern, kind in self._rules:
            if not pending:
                break
            matched = regex.findall(pattern, "".join(pending))
            self.table[list(map(ord, matched))] = kind
            pending.difference_update(matched)


def sure_boundaries(rules: PieceRules) -> Array | None:
    """Pairs of bytes, bool (256, 256), at which raw text can be cut before the pipeline sees it.

    They are those of an ASCII letter and a digit or mark. Source code has a tenth as many distinct
    words once it is cut there. None if the pipeline might change the text, or pieces may cross.
    """
    pipeline = rules.pipeline
    is_plain = pipeline.cut == WHITESPACE_CUT and isinstance(pipeline.splitter, WordCutter)
    if rules.boundaries != "script" or not is_plain:
        return None
    letters = np.isin(np.arange(256), list(string.ascii_letters.encode()))
    marks = np.isin(np.arange(256), list((string.digits + string.punctuation).encode()))
    cuts: Array = np.outer(letters, marks) | np.outer(marks, letters)
    for spelling in (token["content"].encode() for token in pipeline.added):
        for pair in pairwise(spelling):
            cuts[pair] = False
        cuts[spelling[-1], :] = False  # what follows a token may get a prefix
    return cuts
