"""A model as a SentencePiece .model file with the same ids."""

import math

from sentencepiece import SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.formats.parity import check_parity
from hf_unigram.formats.piece_lists import user_defined_score
from hf_unigram.formats.sentencepiece_normalizer import set_normalizer
from hf_unigram.formats.sentencepiece_proto import ModelProto, ModelType, PieceType
from hf_unigram.runtime.bundle import Bundle


def sentencepiece_bytes(model: Bundle) -> bytes:
    vocabulary = model.vocabulary
    proto = ModelProto()
    set_normalizer(proto.normalizer_spec, vocabulary)
    kinds = dict.fromkeys(vocabulary.byte_ids.values(), PieceType.BYTE)
    for number in vocabulary.pinned_ids:
        if math.isclose(vocabulary.scores[number], user_defined_score(vocabulary.pieces[number])):
            kinds[number] = PieceType.USER_DEFINED
    for token in vocabulary.added:
        kinds[token["id"]] = PieceType.CONTROL if token["special"] else PieceType.USER_DEFINED
    if vocabulary.unk_id is not None:
        kinds[vocabulary.unk_id] = PieceType.UNKNOWN
    for number, (piece, score) in enumerate(zip(vocabulary.pieces, vocabulary.scores, strict=True)):
        proto.pieces.add(piece=piece, score=score, type=kinds.get(number, PieceType.NORMAL))

    trainer = proto.trainer_spec
    trainer.model_type, trainer.vocab_size = ModelType.UNIGRAM, len(vocabulary)
    trainer.byte_fallback = vocabulary.byte_fallback
    for role in ("unk", "bos", "eos", "pad"):
        spelled = model.config.get(f"{role}_token") or ""
        setattr(trainer, f"{role}_id", vocabulary.ids.get(spelled, -1))
        if spelled:
            setattr(trainer, f"{role}_piece", spelled)

    content: bytes = proto.SerializeToString()
    try:
        processor = SentencePieceProcessor(model_proto=content)
    except (RuntimeError, OSError, ValueError) as error:
        raise UnigramError(f"SentencePiece refuses this vocabulary: {first_line(error)}") from None
    check_parity(vocabulary, processor, "this tokenizer")
    return content
