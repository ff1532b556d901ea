"""Pieces in the text files of SentencePiece's users, where whitespace separates them."""

import re
from collections import Counter

from hf_unigram.base.errors import UnigramError
from hf_unigram.text.steps import METASPACE
from hf_unigram.text.vocabulary import Vocabulary

# Readers split at any whitespace, end a string at NUL, and drop a byte order mark.
_UNSAFE = re.compile(rf"[\s\0\ufeff{METASPACE}]")
_ESCAPED = re.compile(r"<U\+([0-9A-C][0-9A-F]{3}|FEFF)>")


def spaceless(vocabulary: Vocabulary, piece: str) -> str:
    """A piece as one word: a space is U+2581, and a newline or the like is as in <U+000A>."""

    def escape(match: re.Match[str]) -> str:
        if match[0] == vocabulary.space:
            return METASPACE
        return f"<U+{ord(match[0]):04X}>"

    return _UNSAFE.sub(escape, piece)


def unescaped(name: str) -> str:
    return _ESCAPED.sub(lambda match: chr(int(match[1], 16)), name)


def spaceless_names(vocabulary: Vocabulary) -> list[str]:
    names = [spaceless(vocabulary, piece) for piece in vocabulary.pieces]
    for name, times in Counter(names).most_common(1):
        if times > 1:
            raise UnigramError(f"two pieces would both be written {name!r}; use ids or JSON")
    return names


def vocab_text(vocabulary: Vocabulary) -> str:
    """SentencePiece's .vocab: a piece, a tab and its score, which is 0 unless it was learned."""
    scores = list(vocabulary.scores)
    for number in vocabulary.reserved_ids:
        scores[number] = 0
    names = spaceless_names(vocabulary)
    return "".join(f"{name}\t{score:g}\n" for name, score in zip(names, scores, strict=True))


def tokens_text(vocabulary: Vocabulary) -> str:
    """The tokens.txt of icefall and sherpa: a piece, a space and its id."""
    return "".join(f"{name} {number}\n" for number, name in enumerate(spaceless_names(vocabulary)))


def user_defined_score(piece: str) -> float:
    """What SentencePiece gives a user-defined symbol as it encodes. Its files say 0."""
    return 0.1 * (len(piece.encode()) - 1)
