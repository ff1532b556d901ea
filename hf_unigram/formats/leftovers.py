"""An earlier tokenizer's files, which would be read together with a new one's, or in its place."""

from collections.abc import Callable, Collection, Mapping
from fnmatch import fnmatchcase

from hf_unigram.formats.folder import (
    CHAT_TEMPLATE,
    ID_MAP,
    NAMED_TEMPLATES,
    SPECIAL_TOKENS_MAP,
    TOKENIZER,
)
from hf_unigram.runtime.bundle import Bundle

_SETTINGS = (
    *(SPECIAL_TOKENS_MAP, "added_tokens.json", "tekken.json"),
    *(CHAT_TEMPLATE, "chat_template.json", NAMED_TEMPLATES),
)
# A model's own tokenizer class, or a converter such as llama.cpp's, looks for these first.
_SENTENCEPIECE = (
    *("spiece.model", "tokenizer.model", "spm.model"),
    *("sentencepiece.model", "sentencepiece.bpe.model"),
)


def leftovers(
    model: Bundle, files: Mapping[str, str], present: Collection[str], read: Callable[[str], bytes]
) -> list[str]:
    """Those of the files `present` that must go when `files` are written for `model`."""

    def is_stale(name: str) -> bool:
        if name in _SENTENCEPIECE:
            return _pieces(read(name)) != model.vocabulary.pieces
        if name == ID_MAP:
            return TOKENIZER not in present or read(TOKENIZER) != files[TOKENIZER].encode()
        if name == CHAT_TEMPLATE:
            return read(name).decode(errors="replace") != model.config.get("chat_template")
        return any(fnmatchcase(name, pattern) for pattern in _SETTINGS)

    return sorted(name for name in present if name not in files and is_stale(name))


def _pieces(content: bytes) -> list[str]:
    from google.protobuf.message import DecodeError

    from hf_unigram.formats.sentencepiece_proto import ModelProto

    try:
        return [piece.piece for piece in ModelProto.FromString(content).pieces]
    except DecodeError:
        return []
