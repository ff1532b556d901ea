"""A SentencePiece .model file as a model: each flag is honoured, or refused by name."""

import base64
import re
from pathlib import Path
from typing import Any

from google.protobuf.message import DecodeError
from sentencepiece import SentencePieceProcessor

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.formats.folder import NotUnigramError, read_model_file
from hf_unigram.formats.parity import check_parity
from hf_unigram.formats.piece_lists import user_defined_score
from hf_unigram.formats.sentencepiece_normalizer import COMPOSE, SPACE_FOR_RETURN
from hf_unigram.formats.sentencepiece_proto import ModelProto, ModelType, PieceType
from hf_unigram.formats.settings import portable_config, usual_roles
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.validation import blamed_on_tokenizer, check_character_map, check_entries
from hf_unigram.text import stages
from hf_unigram.text.presets import RESERVED_SCORE, special_token, tokenizer_json
from hf_unigram.text.steps import METASPACE, Json
from hf_unigram.text.vocabulary import Vocabulary

_WITHIN_A_WORD = re.compile(r"[ \t\r\n]*[^ \t\r\n]*")


def open_sentencepiece(path: Path) -> tuple[Any, SentencePieceProcessor]:
    content = read_model_file(path)
    try:
        proto = ModelProto.FromString(content)
        if not proto.HasField("normalizer_spec"):  # it comes last, so a cut between fields loses it
            raise DecodeError("it ends too soon")
        if not all(isinstance(piece.piece, str) for piece in proto.pieces):
            raise DecodeError("a piece is not UTF-8")
        if all(piece.type != PieceType.UNKNOWN or not piece.piece for piece in proto.pieces):
            raise DecodeError("it has no unknown piece")
        if proto.normalizer_spec.precompiled_charsmap:
            check_character_map(proto.normalizer_spec.precompiled_charsmap, "it")
        return proto, SentencePieceProcessor(model_proto=content)
    except (DecodeError, RuntimeError, OSError, ValueError) as error:
        raise UnigramError(
            f"{path} is not a whole SentencePiece model ({first_line(error)}); "
            "give a .model file, a tokenizer.json or its folder"
        ) from None


def read_sentencepiece(path: Path) -> Bundle:
    proto, processor = open_sentencepiece(path)
    model = from_proto(proto, processor, path)
    with blamed_on_tokenizer(path, "cannot be converted"):
        check_parity(model.vocabulary, processor, path)
    return model


def from_proto(proto: Any, processor: SentencePieceProcessor, name: object) -> Bundle:
    _refuse_unsupported(proto, name)
    vocab = [[piece.piece, _score(piece)] for piece in proto.pieces]
    check_entries(vocab, name)
    kinds = [piece.type for piece in proto.pieces]
    specials = [n for n, kind in enumerate(kinds) if kind in (PieceType.UNKNOWN, PieceType.CONTROL)]
    added = [special_token(number, proto.pieces[number].piece) for number in specials]
    byte_fallback = proto.trainer_spec.byte_fallback
    spec = tokenizer_json(
        _pipeline(proto, processor), vocab, added, processor.unk_id(), byte_fallback
    )
    vocabulary = Vocabulary(spec)
    roles = {role: getattr(processor, f"{role}_id")() for role in ("unk", "bos", "eos", "pad")}
    settings = {f"{role}_token": vocabulary.pieces[n] for role, n in roles.items() if n >= 0}
    return Bundle(
        vocabulary,
        portable_config(usual_roles([vocabulary.pieces[n] for n in specials]) | settings),
    )


def _score(piece: Any) -> float:
    if piece.type == PieceType.USER_DEFINED:  # SentencePiece ignores the stored score
        return user_defined_score(piece.piece)
    return float(piece.score) if piece.type == PieceType.NORMAL else RESERVED_SCORE


def _refuse_unsupported(proto: Any, name: object) -> None:
    trainer = proto.trainer_spec
    if trainer.model_type != ModelType.UNIGRAM:
        kind = ModelType(trainer.model_type).name
        raise NotUnigramError(f"{name} is a {kind} model, not Unigram; only evaluate takes those")
    shielded = [piece.piece for piece in proto.pieces if piece.type == PieceType.USER_DEFINED]
    unsupported = {
        "treat_whitespace_as_suffix": trainer.treat_whitespace_as_suffix,
        "denormalization_rule_tsv": proto.denormalizer_spec.precompiled_charsmap,
        "UNUSED pieces": any(piece.type == PieceType.UNUSED for piece in proto.pieces),
        "user_defined_symbols that its normaliser would change": _changes_any(proto, shielded),
    }
    for flag in filter(unsupported.get, unsupported):
        raise UnigramError(
            f"{name} uses {flag}, which tokenizer.json cannot express; keep the .model"
        )


def _changes_any(proto: Any, symbols: list[str]) -> bool:
    charsmap = proto.normalizer_spec.precompiled_charsmap
    if not charsmap:
        return False
    from tokenizers.normalizers import Precompiled

    normalize = Precompiled(charsmap).normalize_str
    return any(normalize(word) != word for symbol in symbols for word in symbol.split(METASPACE))


def _pipeline(proto: Any, processor: SentencePieceProcessor) -> Json:
    flags = proto.normalizer_spec
    normalizers: list[Json] = []
    if flags.precompiled_charsmap:
        # Precompiled drops or fails to compose marks, so compose them first where the rules would.
        if "\u0301" not in processor.normalize("e\u0301"):
            normalizers.append(COMPOSE)
        # It also takes CRLF for one character, which shows if spaces are not squeezed.
        if not flags.remove_extra_whitespaces and "\r" not in processor.normalize("a\rb"):
            normalizers.append(SPACE_FOR_RETURN)
        charsmap = base64.b64encode(flags.precompiled_charsmap).decode()
        normalizers.append({"type": "Precompiled", "precompiled_charsmap": charsmap})
    pieces = [
        piece.piece
        for piece in proto.pieces
        if piece.type in (PieceType.NORMAL, PieceType.USER_DEFINED)
    ]
    space, within_words = " ", all(map(_WITHIN_A_WORD.fullmatch, pieces))
    if flags.escape_whitespaces:
        space, within_words = METASPACE, not any(METASPACE in piece[1:] for piece in pieces)
    prefix, squeeze = flags.add_dummy_prefix, flags.remove_extra_whitespaces
    return stages.like_sentencepiece(
        normalizers, space, prefix=prefix, squeeze=squeeze, within_words=within_words
    )
