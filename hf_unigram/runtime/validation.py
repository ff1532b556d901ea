"""What the kernels, and the tokenizers library, take on trust. It is checked once, on loading."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from hf_unigram.base.errors import (
    MAX_ADDED_TOKENS,
    MAX_LOADED_PIECE_LENGTH,
    MAX_SCORE,
    MAX_VOCAB_SIZE,
    UnigramError,
    first_line,
    is_panic,
)
from hf_unigram.text.steps import Json, flattened
from hf_unigram.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_END_OF_STRING = re.compile(rb'[^\\]"')
_PROBES = ("", " ", "a", " The  fox's 12.5%\n\t", "é猫 \u0301▁☃")
_ROLES = [f"{role}_token" for role in ("bos", "eos", "unk", "sep", "pad", "cls", "mask")]
_LISTS = ("additional_special_tokens", "model_input_names")
_SETTING_TYPES: dict[str, Any] = {
    **dict.fromkeys([*_ROLES, "padding_side", "truncation_side"], str),
    **dict.fromkeys(_LISTS, list),
    "extra_special_tokens": dict,
    **dict.fromkeys(["split_special_tokens", "clean_up_tokenization_spaces"], bool),
    "model_max_length": int | float,
    "chat_template": str | list | dict,
}


@contextmanager
def blamed_on_tokenizer(
    name: object, fault: str = "is not a tokenizer.json that tokenizers reads"
) -> Iterator[None]:
    """The tokenizers library raises plain Exception, or panics, which is not even that."""
    try:
        yield
    except (UnigramError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and not is_panic(error):
            raise
        raise UnigramError(f"{name} {fault}: {first_line(error)}") from None


def check_before_parsing(content: bytes, name: object) -> None:
    """A very long piece overflows tokenizers' stack. The JSON is parsed only if it may hold one."""
    stretch = MAX_LOADED_PIECE_LENGTH
    starts = range(max(0, content.find(b'"vocab"')), len(content) - stretch, stretch)
    if not all(_END_OF_STRING.search(content, start, start + stretch) for start in starts):
        model = json.loads(content)["model"]
        if isinstance(model["vocab"], list):
            check_entries(model["vocab"], name)


def check_entries(entries: list[Any], name: object) -> None:
    """Pieces and their scores. tokenizers writes a score that is not finite as null."""
    if not 0 < len(entries) <= MAX_VOCAB_SIZE:
        raise UnigramError(f"{name} must have from 1 piece to the limit of {MAX_VOCAB_SIZE:,}")
    for piece, score in entries:
        if len(piece) > MAX_LOADED_PIECE_LENGTH:
            raise UnigramError(
                f"{name} has a piece, {piece[:20]!r}..., over the limit of "
                f"{MAX_LOADED_PIECE_LENGTH:,} characters; remove it"
            )
        if score is None or not -MAX_SCORE <= score <= MAX_SCORE:  # a path's sum must stay finite
            raise UnigramError(
                f"{name} gives {piece!r} a score that is too large or not a number; "
                f"make it a log probability, within the limit of ±{MAX_SCORE:g}"
            )


def check_pipeline(vocabulary: Vocabulary, backend: "Tokenizer", name: object) -> None:
    """The steps around the pieces, some of which tokenizers accepts and then panics in."""
    if len(vocabulary.added) > MAX_ADDED_TOKENS:
        raise UnigramError(f"{name} is over the limit of {MAX_ADDED_TOKENS:,} added tokens")
    if vocabulary.unk_id is not None and not vocabulary.pieces[vocabulary.unk_id]:
        raise UnigramError(f"{name} has an empty unknown token; spell it, as in <unk>")
    for token in vocabulary.added:
        if vocabulary.pieces[token["id"] : token["id"] + 1] != [token["content"]]:
            raise UnigramError(f"{name} lists the added token {token['content']!r} twice; drop one")
    with blamed_on_tokenizer(name, "has a step that fails in tokenizers"):
        for step in flattened(vocabulary.spec["post_processor"]):
            _check_template(step, len(vocabulary), name)
        for step in flattened(vocabulary.spec["normalizer"]):
            if step["type"] == "Precompiled":
                check_character_map(base64.b64decode(step["precompiled_charsmap"]), name)
        for text in _PROBES:
            text = backend.normalizer.normalize_str(text) if backend.normalizer else text
            if backend.pre_tokenizer:
                backend.pre_tokenizer.pre_tokenize_str(text)


def _check_template(step: Json, size: int, name: object) -> None:
    numbers = [step[role][1] for role in step.keys() & {"sep", "cls"}]
    numbers += [n for token in step.get("special_tokens", {}).values() for n in token["ids"]]
    if max(numbers, default=0) >= size:
        raise UnigramError(f"{name} has the id {max(numbers)} in its template, but no such piece")
    if step["type"] != "TemplateProcessing":
        return
    texts = [part["Sequence"]["id"] for part in step["single"] if "Sequence" in part]
    if texts != ["A"]:
        raise UnigramError(f"{name} has a template that does not hold its text, $A, exactly once")
    for part in (*step["single"], *step["pair"]):
        if "SpecialToken" in part:
            token = step["special_tokens"].get(part["SpecialToken"]["id"])
            if token is None or len(token["ids"]) != len(token["tokens"]):
                spelled = part["SpecialToken"]["id"]
                raise UnigramError(f"{name} has {spelled!r} in its template, but no id for it")


def check_character_map(content: bytes, name: object) -> None:
    """SentencePiece's rules: a size, a double-array trie of that size, and the replacements."""
    import numpy as np

    damaged = UnigramError(f"{name} has a damaged character map; fetch it again")
    size = int.from_bytes(content[:4], "little")
    if content[4 + size :].decode(errors="ignore").encode() != content[4 + size :]:
        raise damaged
    if not size or size % 1024 or len(content) < 4 + size:  # a step stays in a block of 256 units
        raise damaged
    units = np.frombuffer(content, "<u4", size // 4, 4).astype(np.int64)
    replacements = np.frombuffer(content[4 + size :] + b"\0", np.uint8)
    nodes = np.flatnonzero((units >> 31 == 0) | (np.arange(len(units)) == 0))  # the rest are values
    children = nodes ^ (units[nodes] >> 10 << (units[nodes] >> 6 & 8))
    if children.max() >= len(units):
        raise damaged
    starts = units[children[units[nodes] & 256 > 0]] & 0x7FFFFFFF
    if starts.max(initial=0) >= len(replacements) or np.any(replacements[starts] & 0xC0 == 0x80):
        raise damaged


def check_settings(config: Json, record: Any, name: object) -> None:
    """The settings in tokenizer_config.json that we read, and our own record in it."""
    for key, value in config.items():
        fits = value is None or isinstance(value, _SETTING_TYPES.get(key, object))
        if fits and value and key in _LISTS:
            fits = all(isinstance(item, str) for item in value)
        if not fits:
            raise UnigramError(f"{name} gives {key} as {value!r:.60}; correct that")
    sections = ("options", "corpus", "metrics")
    if not isinstance(record, dict) or not all(
        isinstance(record.get(s, {}), dict) for s in sections
    ):
        raise UnigramError(f"{name} has a damaged entry hf_unigram; remove it")
    try:
        json.dumps([config, record], ensure_ascii=False, default=str).encode()
    except UnicodeEncodeError:
        raise UnigramError(f"{name} holds a lone surrogate; remove it") from None
