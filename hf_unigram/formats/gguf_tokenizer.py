"""A tokenizer as llama.cpp's metadata, if llama.cpp can give the same ids.

Its tokenizer named "plamo2" is the one that runs Viterbi and has byte fallback. It takes the text
as it is: it has no normaliser, no prefix and no cuts but at special tokens.
"""

import re
from collections.abc import Iterator

from gguf import GGUFWriter, TokenType

from hf_unigram.base.errors import UnigramError
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.alphabet import Bytes
from hf_unigram.text.pipeline import Joining
from hf_unigram.text.steps import WORDS
from hf_unigram.text.vocabulary import Vocabulary

_UNKNOWN_SCORE = -1000.0  # llama.cpp takes a piece with this score for an unknown character
_NEVER_MATCHED = -10_000.0  # and leaves a piece with this one out of its search
_ACROSS_WORDS = re.compile(r"[^ \t\r\n][ \t\r\n]")


def check_reproducible(model: Bundle) -> None:
    for obstacle, remedy in _obstacles(model):
        raise UnigramError(f"llama.cpp would give other ids, since it {obstacle}; {remedy}")


def _obstacles(model: Bundle) -> Iterator[tuple[str, str]]:
    vocabulary = model.vocabulary
    pipeline, learned = vocabulary.pipeline, vocabulary.learned
    if isinstance(pipeline.alphabet, Bytes):
        yield "has no byte-level Unigram", "train with the default pre-tokenizer"
    if not pipeline.keeps_characters:
        yield "cannot normalise or respell text", "train with the default, lossless pipeline"
    if pipeline.changes_spaces or pipeline.joining != Joining(" ", strips_prefix=False):
        yield "cannot add or strip a space", "train with no prefix space and no masked or t5 preset"
    # A cut before whitespace changes nothing, so long as no piece reaches across one.
    if pipeline.cuts and (
        list(pipeline.cuts) != [WORDS] or any(map(_ACROSS_WORDS.search, learned))
    ):
        yield "ignores the pre-tokenizer", "train with no split_pattern or pre_tokenizer"
    if len(vocabulary.byte_ids) < 256 or 0 in vocabulary.byte_ids.values():
        yield "needs all 256 byte pieces, at ids above 0", "train with byte fallback"
    if any(token["single_word"] for token in vocabulary.added):
        yield "matches added tokens inside words too", "add them without single_word"
    if _groups_digits(vocabulary):
        yield "groups digits from the left", "train with single digits, or without split_digits"
    if min(learned.values()) <= _UNKNOWN_SCORE or "\0" in "".join(learned):
        yield "cannot hold a piece with NUL or a score of -1000", "trim such pieces"
    if any(vocabulary.template):  # it ignores add_bos_token for this kind of tokenizer
        yield (
            "adds no token to a text, not even BOS",
            "train with the plain or chat preset, or set post_processor to null in a copy of "
            "tokenizer.json and write the tokens in your prompts",
        )


def _groups_digits(vocabulary: Vocabulary) -> bool:
    """Digit groups all score alike, and llama.cpp breaks ties from the other end."""
    groups = [f"{number:0{width}}" for width in (1, 2) for number in range(10**width)]
    scores = set(map(vocabulary.learned.get, groups))
    return len(scores) == 1 and None not in scores


def _role_id(model: Bundle, role: str) -> int | None:
    return model.vocabulary.ids.get(model.config.get(f"{role}_token") or "")


def add_tokenizer(writer: GGUFWriter, model: Bundle, rows: int) -> None:
    """`rows` is the size of the model's embedding, which may be padded beyond the vocabulary."""
    vocabulary = model.vocabulary
    kinds = dict.fromkeys(vocabulary.byte_ids.values(), TokenType.BYTE)
    for token in vocabulary.added:
        kinds[token["id"]] = TokenType.CONTROL if token["special"] else TokenType.USER_DEFINED
    if vocabulary.unk_id is not None:
        kinds[vocabulary.unk_id] = TokenType.UNKNOWN
    spare = range(len(vocabulary), rows)
    kinds |= dict.fromkeys(spare, TokenType.UNUSED)

    writer.add_tokenizer_model("plamo2")
    writer.add_tokenizer_pre("default")
    writer.add_token_list([*vocabulary.pieces, *(f"[PAD{number}]" for number in spare)])
    writer.add_token_types([kinds.get(number, TokenType.NORMAL) for number in range(rows)])
    writer.add_token_scores(
        [_NEVER_MATCHED if n in kinds else float(vocabulary.scores[n]) for n in range(rows)]
    )
    writer.add_add_space_prefix(False)
    _add_roles(writer, model)
    if template := model.config.get("chat_template"):
        writer.add_chat_template(template)


def _add_roles(writer: GGUFWriter, model: Bundle) -> None:
    """Every role is filled, since llama.cpp would give a missing one to a fixed id."""
    unk = model.vocabulary.unk_id or 0
    eos, bos, pad = (_role_id(model, role) for role in ("eos", "bos", "pad"))
    eos = unk if eos is None else eos
    writer.add_unk_token_id(unk)
    writer.add_eos_token_id(eos)
    writer.add_bos_token_id(eos if bos is None else bos)
    writer.add_pad_token_id(eos if pad is None else pad)
    writer.add_add_eos_token(False)
    writer.add_add_bos_token(False)
