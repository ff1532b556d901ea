"""A model as a SentencePiece .model file with the same ids."""

import base64
from typing import Any

from sentencepiece import SentencePieceNormalizer, SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.formats.parity import check_parity
from hf_unigram.formats.sentencepiece_import import ModelProto, Piece
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.steps import METASPACE
from hf_unigram.text.vocabulary import Vocabulary

# These either deal in spaces, which flags cover, or are part of the character map.
_EXPORTABLE = {"Precompiled", "NFKC", "NFC", "Prepend", "Replace", "Strip"}


def sentencepiece_bytes(model: Bundle) -> bytes:
    vocabulary = model.vocabulary
    proto = ModelProto()
    kinds = dict.fromkeys(vocabulary.byte_ids.values(), Piece.BYTE)
    for token in vocabulary.added:
        kinds[token["id"]] = Piece.CONTROL if token["special"] else Piece.USER_DEFINED
    if vocabulary.unk_id is not None:
        kinds[vocabulary.unk_id] = Piece.UNKNOWN
    for number, (piece, score) in enumerate(zip(vocabulary.pieces, vocabulary.scores, strict=True)):
        proto.pieces.add(piece=piece, score=score, type=kinds.get(number, Piece.NORMAL))

    trainer = proto.trainer_spec
    trainer.model_type, trainer.vocab_size = trainer.UNIGRAM, len(vocabulary)
    trainer.byte_fallback = vocabulary.byte_fallback
    for role in ("unk", "bos", "eos", "pad"):
        spelled = model.config.get(f"{role}_token") or ""
        setattr(trainer, f"{role}_id", vocabulary.ids.get(spelled, -1))
        if spelled:
            setattr(trainer, f"{role}_piece", spelled)
    _set_normalizer(proto.normalizer_spec, vocabulary)

    content: bytes = proto.SerializeToString()
    try:
        processor = SentencePieceProcessor(model_proto=content)
    except (RuntimeError, OSError, ValueError) as error:
        raise UnigramError(f"SentencePiece refuses this vocabulary: {first_line(error)}") from None
    check_parity(vocabulary, processor, "this tokenizer")
    return content


def _set_normalizer(flags: Any, vocabulary: Vocabulary) -> None:
    flags.name = "identity"
    for step in (step.json for step in vocabulary.pipeline.normalizers):
        about_spaces = step["type"] != "Replace" or step["content"] in ("", " ", "  ", METASPACE)
        if step["type"] not in _EXPORTABLE or not about_spaces:
            raise UnigramError(
                f"a .model file cannot hold the normaliser {step['type']}; keep the JSON"
            )
        if step["type"] == "Precompiled":
            flags.name = "user_defined"
            flags.precompiled_charsmap = base64.b64decode(step["precompiled_charsmap"])
        elif step["type"] in ("NFKC", "NFC"):
            rules = SentencePieceNormalizer(rule_name=step["type"].lower())
            flags.ParseFromString(rules.serialized_normalizer_spec())

    def spelled(text: str) -> str:
        return "".join(vocabulary.backend.encode(text, add_special_tokens=False).tokens)

    flags.add_dummy_prefix = spelled("a").startswith(vocabulary.space)
    flags.remove_extra_whitespaces = spelled("a  a") == spelled("a a")
    flags.escape_whitespaces = vocabulary.space == METASPACE
