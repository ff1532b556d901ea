"""Probe texts on which a conversion checks itself against SentencePiece."""

from collections.abc import Iterable

from sentencepiece import SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, warn
from hf_unigram.text.vocabulary import Vocabulary

_MUST_AGREE = (
    "",
    "The quick brown fox's 12.5% (really!) jumps.",
    "spaces   between, and at the end ",
    "tab\tand\nnewline\r\n",
    "Árvíztűrő tükörfúrógép, Việt Nam, Привет, 日本語のテキスト, 한국어, हिन्दी",
    "ｆｕｌｌ　ｗｉｄｔｈ ﬁ ½ …",
    "unknown ☃ 🦜🦜 characters",
)
# Where the two libraries' normalisers differ, whatever the conversion does.
_MAY_DIFFER = {
    "a leading space": "  a",  # which RoBERTa's form of prefix takes for its own
    "decomposed letters": "Vie\u0323\u0302t cafe\u0301 \u1112\u1161\u11ab",
    "combining marks on compatibility characters": "ｅ\u0301 ｶﾞ ª\u0301 \xa0\u0301",
    "a literal U+2581": "▁a ▁ b▁",
    "control and zero-width characters": "a\x01b \u200b c\u200d \x85d",
    "plain text that spells a byte piece": "<0x41>",
}


def check_parity(vocabulary: Vocabulary, processor: SentencePieceProcessor, name: object) -> None:
    """Refuse a conversion that changes ordinary text's ids, and warn of any other difference."""
    backend = vocabulary.backend

    def differing(texts: Iterable[str]) -> list[str]:
        return [
            t
            for t in texts
            if backend.encode(t, add_special_tokens=False).ids != processor.encode(t)
        ]

    learned = list(vocabulary.learned)
    spread = [piece.replace(vocabulary.space, " ") for piece in learned[:: len(learned) // 200 + 1]]
    own = [f"a{piece}a" for piece in spread if piece.isascii() and piece.isprintable()]
    for text in differing([*_MUST_AGREE, *own]):
        raise UnigramError(
            f"{name} cannot be converted: SentencePiece and tokenizers would give different ids "
            f"for {text!r}; keep it in its own format"
        )
    kinds = [f"{kind} (as in {text!a})" for kind, text in _MAY_DIFFER.items() if differing([text])]
    if kinds:
        differences = "; ".join(kinds)
        warn(f"SentencePiece and tokenizers give the same ids, except on text with {differences}")
