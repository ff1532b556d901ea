"""A pipeline in SentencePiece's terms: a character map, and three flags about spaces."""

import base64
import io
import itertools
import string
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceTrainer

from hf_unigram.base.errors import UnigramError
from hf_unigram.formats.sentencepiece_proto import ModelProto
from hf_unigram.text.alphabet import ATOM_END, Bytes
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.steps import (
    METASPACE,
    SINGLE_SPACES,
    WORDS,
    Effect,
    NormalizingStep,
    Runs,
    Spaces,
    backend_normalizer,
    before_each,
    replace,
)
from hf_unigram.text.vocabulary import Vocabulary

_COVERED_BY_FLAGS = (Effect.TIDIES_SPACES, Effect.PREPENDS, Effect.DOUBLES_FIRST_SPACE)
_WHITESPACE_SPLIT = Runs({}, "WhitespaceSplit")
_ANY_WHITESPACE = replace(r"\s", " ")
# Importing a map may put these before it, to make up for how tokenizers applies it.
COMPOSE = {"type": "NFC"}
SPACE_FOR_RETURN = {"type": "Replace", "pattern": {"String": "\r"}, "content": " "}
# The code points that any normaliser changes. SentencePiece cannot map NUL.
_MAPPABLE = (range(1, 0xD800), range(0xE000, 0x30000), range(0xE0000, 0xE1000))


def set_normalizer(spec: Any, vocabulary: Vocabulary) -> None:
    """Fill in a NormalizerSpec, or refuse a pipeline that none can express."""
    _check_cuts(vocabulary)
    spec.name, charsmap = _character_map(vocabulary.pipeline)
    if charsmap:
        spec.precompiled_charsmap = charsmap

    # A small vocabulary may lack any given letter, and the tokens would hide what became of it.
    def spelled(text: str) -> str:
        backend = vocabulary.backend
        text = backend.normalizer.normalize_str(text) if backend.normalizer else text
        cut = backend.pre_tokenizer
        return "".join(word for word, _ in cut.pre_tokenize_str(text)) if cut else text

    spec.add_dummy_prefix = spelled("a").startswith(vocabulary.space)
    spec.remove_extra_whitespaces = spelled("a  a") == spelled("a a")
    spec.escape_whitespaces = vocabulary.space == METASPACE


def _check_cuts(vocabulary: Vocabulary) -> None:
    """SentencePiece has no pre-tokenizer, so the pieces alone must give the cuts."""
    pipeline = vocabulary.pipeline
    if isinstance(pipeline.alphabet, Bytes):
        raise _cannot_hold("ByteLevel pieces", "train with byte fallback instead")
    if pipeline.for_training is not pipeline and any(ATOM_END in p for p in vocabulary.learned):
        raise _cannot_hold("atoms that spell one another", "separate them, for atoms='words'")
    restores_spaces = any(isinstance(cut, Spaces) for cut in pipeline.cuts[1:])
    plain = [WORDS, before_each(pipeline.space), *[_WHITESPACE_SPLIT] * restores_spaces]
    if not all(isinstance(cut, Spaces) or cut in plain for cut in pipeline.cuts):
        raise _cannot_hold("a split_pattern or pre_tokenizer", "train without it")


def _character_map(pipeline: Pipeline) -> tuple[str, bytes]:
    """Its name and its compiled form."""
    steps = [
        step
        for step in pipeline.for_training.normalizers
        if step.effect not in _COVERED_BY_FLAGS and not step.space
    ]
    *earlier, last = [step.json for step in steps] or [{"type": ""}]
    if last["type"] == "Precompiled" and all(
        step in (COMPOSE, SPACE_FOR_RETURN) for step in earlier
    ):
        return "user_defined", base64.b64decode(last["precompiled_charsmap"] or "")
    if _WHITESPACE_SPLIT in pipeline.cuts:
        steps.append(NormalizingStep.parse(_ANY_WHITESPACE))
    if [step.json["type"] for step in steps] == ["NFKC"]:
        return "nfkc", _compiled(normalization_rule_name="nfkc")
    normalize = backend_normalizer(steps)
    keys = dict.fromkeys([*_sequences(steps), *_characters()] if steps else ())
    rules = {key: value for key in keys if (value := normalize(key)) != key}
    if not rules:
        return "identity", b""
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "rules.tsv")
        rows = (f"{_in_hex(key)}\t{_in_hex(value)}\n" for key, value in rules.items())
        table.write_bytes("".join(rows).encode())
        return "user_defined", _compiled(normalization_rule_tsv=str(table))


def _characters() -> Iterator[str]:
    return map(chr, itertools.chain(*_MAPPABLE))


def _in_hex(text: str) -> str:
    return " ".join(f"{ord(character):X}" for character in text)


def _compiled(**rules: str) -> bytes:
    """Taken from a tiny model, since SentencePiece 0.2.1 cannot hand out a map by itself."""
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([string.printable]),
        model_writer=model,
        model_type="char",
        hard_vocab_limit=False,
        minloglevel=2,
        **rules,
    )
    return bytes(ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap)


def _sequences(steps: Sequence[NormalizingStep]) -> Iterator[str]:
    """Texts of several characters that the steps treat as a whole."""
    if any(step.effect is Effect.COMPOSES for step in steps):
        yield from _decomposed_letters()
    for place, step in enumerate(steps):
        if step.effect is Effect.OTHER and step.json not in (SINGLE_SPACES, _ANY_WHITESPACE):
            # A map sees only the text as it came, not what an earlier step made of it.
            is_first = all(earlier.effect is Effect.OTHER for earlier in steps[:place])
            literal = step.json.get("pattern", {}).get("String")
            if not literal or not is_first:
                raise _cannot_hold(
                    f"this {step.json['type']} normaliser", "apply it to the text yourself"
                )
            yield literal


def _decomposed_letters() -> Iterator[str]:
    """Each accented letter or Hangul syllable as its parts, in every variant of those."""
    variants = defaultdict(list)
    for character in _characters():
        variants[unicodedata.normalize("NFKD", character)].append(character)
    for parts in variants:
        if len(parts) > 1 and len(unicodedata.normalize("NFC", parts)) == 1:
            for split in (parts, (parts[:-1], parts[-1])):
                yield from map("".join, itertools.product(*(variants.get(p, ()) for p in split)))


def _cannot_hold(what: str, advice: str) -> UnigramError:
    return UnigramError(f"a .model file cannot hold {what}; keep the JSON, or {advice}")
