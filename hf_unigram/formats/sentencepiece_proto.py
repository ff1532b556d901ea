"""The fields of a .model file that we read or write. Protobuf carries the others along.

SentencePiece ships classes for these, but they import only beside a protobuf as new as the one
that generated them, and its package does not require that.
"""

from enum import IntEnum
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, message_factory


class PieceType(IntEnum):
    NORMAL = 1
    UNKNOWN = 2
    CONTROL = 3
    USER_DEFINED = 4
    UNUSED = 5
    BYTE = 6


class ModelType(IntEnum):
    UNIGRAM = 1
    BPE = 2
    WORD = 3
    CHAR = 4


class _Field(NamedTuple):
    number: int
    kind: str  # a scalar type or one of the messages
    default: str | None = None
    repeated: bool = False


_MESSAGES = {
    "Piece": {
        "piece": _Field(1, "string"),
        "score": _Field(2, "float"),
        "type": _Field(3, "int32", "1"),
    },
    "TrainerSpec": {
        "model_type": _Field(3, "int32", "1"),
        "vocab_size": _Field(4, "int32", "8000"),
        "treat_whitespace_as_suffix": _Field(24, "bool"),
        "byte_fallback": _Field(35, "bool"),
        "unk_id": _Field(40, "int32"),
        "bos_id": _Field(41, "int32", "1"),
        "eos_id": _Field(42, "int32", "2"),
        "pad_id": _Field(43, "int32", "-1"),
        "unk_piece": _Field(45, "string", "<unk>"),
        "bos_piece": _Field(46, "string", "<s>"),
        "eos_piece": _Field(47, "string", "</s>"),
        "pad_piece": _Field(48, "string", "<pad>"),
    },
    "NormalizerSpec": {
        "name": _Field(1, "string"),
        "precompiled_charsmap": _Field(2, "bytes"),
        "add_dummy_prefix": _Field(3, "bool", "true"),
        "remove_extra_whitespaces": _Field(4, "bool", "true"),
        "escape_whitespaces": _Field(5, "bool", "true"),
    },
    "ModelProto": {
        "pieces": _Field(1, "Piece", repeated=True),
        "trainer_spec": _Field(2, "TrainerSpec"),
        "normalizer_spec": _Field(3, "NormalizerSpec"),
        "denormalizer_spec": _Field(5, "NormalizerSpec"),
    },
}


def _model_class() -> Any:
    file: Any = descriptor_pb2.FileDescriptorProto(name="model.proto")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for name, field in fields.items():
            is_message = field.kind in _MESSAGES
            message.field.add(
                name=name,
                number=field.number,
                label="LABEL_REPEATED" if field.repeated else "LABEL_OPTIONAL",
                type="TYPE_MESSAGE" if is_message else f"TYPE_{field.kind.upper()}",
                type_name=f".{field.kind}" if is_message else None,
                default_value=field.default,
            )
    return message_factory.GetMessages([file])["ModelProto"]


ModelProto: Any = _model_class()
