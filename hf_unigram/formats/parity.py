"""Probe texts on which a conversion checks itself against SentencePiece."""

from sentencepiece import SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, warn
from hf_unigram.text.alphabet import Atoms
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
    "a leading space": ["  a"],  # which RoBERTa's form of prefix takes for its own
    "decomposed letters": ["Vie\u0323\u0302t cafe\u0301 \u1112\u1161\u11ab"],
    "partly composed letters": ["Vi\xea\u0323t", "\ud558\u11ab"],
    "combining marks on compatibility characters": ["ｅ\u0301 ｶﾞ ª\u0301 \xa0\u0301"],
    "a literal U+2581": ["▁a ▁ b▁"],
    "control and zero-width characters": ["a\x01b \u200b c\u200d \x85d"],
    "plain text that spells a byte piece": ["<0x41>"],
}


def check_parity(vocabulary: Vocabulary, processor: SentencePieceProcessor, name: object) -> None:
    """Refuse a conversion that changes ordinary text's ids, and warn of any other difference."""
    backend, unknown = vocabulary.backend, vocabulary.unk_id

    def ours(text: str) -> list[int]:
        return list(backend.encode(text, add_special_tokens=False).ids)

    def fused(ids: list[int]) -> list[int]:
        return [n for place, n in enumerate(ids) if not ids[place - 1 : place] == [n] == [unknown]]

    probes, may_differ = [*_MUST_AGREE, *_own_words(vocabulary)], _MAY_DIFFER | _tags(vocabulary)
    if isinstance(vocabulary.pipeline.alphabet, Atoms):  # only we know where an unseen one ends
        unseen = [text for text in probes if unknown in ours(text)]
        probes = [text for text in probes if text not in unseen]
        may_differ = {"an unseen atom": unseen, **_tags(vocabulary)}
    else:
        may_differ["unknown characters on both sides of a space"] = probes
    for text in probes:
        if fused(ours(text)) != fused(processor.encode(text)):
            raise UnigramError(
                f"{name} cannot be converted: SentencePiece and tokenizers would give different "
                f"ids for {text!r}; keep it in its own format"
            )
    kinds = []
    for kind, texts in may_differ.items():
        differing = [text for text in texts if ours(text) != processor.encode(text)]
        kinds += [f"{kind} (as in {text!a})" for text in differing[:1]]
    if kinds:
        differences = "; ".join(kinds)
        warn(f"SentencePiece and tokenizers give the same ids, except on text with {differences}")


def _own_words(vocabulary: Vocabulary) -> list[str]:
    """Texts made of pieces from all over the vocabulary."""
    learned = list(vocabulary.learned)
    spread = [piece.replace(vocabulary.space, " ") for piece in learned[:: len(learned) // 200 + 1]]
    if isinstance(vocabulary.pipeline.alphabet, Atoms):
        return ["".join(spread[start : start + 3]) for start in range(len(spread))]
    return [f"a{piece}a" for piece in spread if piece.isascii() and piece.isprintable()]


def _tags(vocabulary: Vocabulary) -> dict[str, list[str]]:
    """SentencePiece matches a user token after it has dealt with spaces, and tokenizers before."""
    tags = [token["content"] for token in vocabulary.added if not token["special"]][:100]
    word = max(vocabulary.learned, key=lambda piece: len(piece.strip()), default="")
    word = word.replace(vocabulary.space, " ").strip()
    return {
        "a user token at the start": [f"{tag}{word}" for tag in tags],
        "a user token later on": [
            f"{word}{gap}{tag}{gap}{word}" for tag in tags for gap in ("", " ")
        ],
    }
