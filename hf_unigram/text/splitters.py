"""Normalising texts and cutting them into words, exactly as the tokenizers library would."""

import json
import threading
import unicodedata
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, concatenate, offsets_of, ranges
from hf_unigram.base.symbols import END, spell_added, to_text
from hf_unigram.text import pipeline
from hf_unigram.text.metaspace import HARD, cut_metaspace
from hf_unigram.text.pipeline import METASPACE, Json
from hf_unigram.text.segments import count_characters
from hf_unigram.text.vocabulary import Vocabulary
from hf_unigram.text.words import NO_PREFIX, Split, WordCutter

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")
_BY_CHARACTER = {"Precompiled", "NFC", "NFD", "NFKC", "NFKD", "Nmt", "Lowercase", "Strip"}
# Characters that join a neighbour's grapheme or compose with it.
_CLINGING = r"[\p{M}\p{Cn}\p{GCB=EX}\p{GCB=SM}\p{GCB=PP}\p{GCB=ZWJ}\p{GCB=RI}\p{GCB=V}\p{GCB=T}\r]"


class Splitter(Protocol):
    def split(self, texts: Ragged, *, whole: bool = True) -> Split:
        """With `whole` off, each text is a word from inside a longer one, with its whitespace."""


def choose_splitter(vocabulary: Vocabulary) -> Splitter:
    prefix_space = pipeline.lossless_prefix(vocabulary.spec)
    plain = not any(token[flag] for token in vocabulary.added for flag in _FLAGS)
    if prefix_space is not None and plain:
        contents = [token["content"] for token in vocabulary.added]
        return WordCutter(contents, ord(" ") if prefix_space else NO_PREFIX)
    if _works_by_character(vocabulary.spec):
        return MetaspaceSplitter(vocabulary)
    return BackendSplitter(vocabulary)


def with_model(spec: Json, model: Json) -> "Tokenizer":
    """A tokenizer's way of cutting text, in front of another model."""
    from tokenizers import Tokenizer

    bare = {"model": model, "post_processor": None, "truncation": None, "padding": None}
    tokenizer: Tokenizer = Tokenizer.from_str(json.dumps(spec | bare))
    return tokenizer


class BackendSplitter:
    """Any pipeline. To a model that knows nothing, each word is one unknown token."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        nothing = {"type": "Unigram", "unk_id": 0, "vocab": [["\0\0", 0.0]]}
        self._tokenizer = with_model(vocabulary.spec, nothing)
        self._added = {
            self._tokenizer.token_to_id(token["content"]): spell_added(number)
            for number, token in enumerate(vocabulary.added)
        }

    def words(self, text: str) -> list[str]:
        return list(self._tokenizer.encode(text).tokens)

    @cached_property
    def adds_prefix(self) -> bool:
        return len("".join(self.words("a"))) > 1

    def split(self, texts: Ragged, *, whole: bool = True) -> Split:
        if not whole and self.adds_prefix:  # the prefix will stand for the word's own space
            texts = Ragged(texts.data, texts.starts + (texts.data[texts.starts] == 32), texts.ends)
        return self._split(texts)

    def _split(self, texts: Ragged) -> Split:
        encodings = self._tokenizer.encode_batch(list(map(bytes.decode, texts.to_bytes())))
        words = [
            self._added[number] if number else word.encode()
            for encoding in encodings
            for number, word in zip(encoding.ids, encoding.tokens, strict=True)
        ]
        return Split(Ragged.from_bytes(words), offsets_of(np.array([*map(len, encodings)], int)))


class MetaspaceSplitter(BackendSplitter):
    """Asks tokenizers once what becomes of each character, and leaves it only the hard texts."""

    _UNSEEN = 0

    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        first_step = next(pipeline.steps(vocabulary.spec["pre_tokenizer"]))
        prepends = any(
            s["type"] == "Prepend" for s in pipeline.steps(vocabulary.spec["normalizer"])
        )
        self._squeeze = first_step["type"] == "WhitespaceSplit" and not prepends
        self._openers = {token["content"][0] for token in vocabulary.added}
        self._numbers = np.full(END, self._UNSEEN, np.int32)
        self._replacements = Ragged.from_bytes([b""])
        self._lock = threading.Lock()

    def _split(self, texts: Ragged) -> Split:
        codes, counts = count_characters(texts, np.ones(len(texts), np.int64))
        with self._lock:
            self._learn(codes[self._numbers[codes] == self._UNSEEN])
            replacements = self._replacements
        size = 3 * int(counts @ replacements.lengths[self._numbers[codes]])
        easy, hard = cut_metaspace(texts, self._numbers, replacements, size, self._squeeze)
        if not hard.any():
            return easy
        rest = super()._split(texts[hard])
        firsts, lengths = easy.rows[:-1].copy(), np.diff(easy.rows)
        firsts[hard], lengths[hard] = len(easy.words) + rest.rows[:-1], np.diff(rest.rows)
        words = concatenate([easy.words, rest.words])
        return Split(words[ranges(firsts, lengths)], offsets_of(lengths))

    def _learn(self, codes: Array) -> None:
        if len(codes):
            found = [self._replacement(character) for character in to_text(codes)]
            numbers = len(self._replacements) + np.arange(len(codes))
            spelled = Ragged.from_strings([text or "" for text in found])
            self._replacements = concatenate([self._replacements, spelled])
            self._numbers[codes] = np.where([text is None for text in found], HARD, numbers)

    def _replacement(self, character: str) -> str | None:
        import regex

        framed = "".join(self.words(f"0{character}0"))
        text = framed[2:-1].replace(METASPACE, " ")
        hard = (
            regex.search(_CLINGING, character + unicodedata.normalize("NFKD", character)[0])
            or regex.search(r"[^\S ]", text)
            or self._openers.intersection(character + text)
            or METASPACE in character
            or (framed[:2], framed[-1:]) != (f"{METASPACE}0", "0")
        )
        return None if hard else text


def _works_by_character(spec: Json) -> bool:
    normalizers = list(pipeline.steps(spec["normalizer"]))
    ours = pipeline.metaspace(pipeline.SQUEEZE_SPACES)
    about_spaces = ours["normalizer"]["normalizers"]
    return list(pipeline.steps(spec["pre_tokenizer"])) in (
        [ours["pre_tokenizer"]],
        [{"type": "WhitespaceSplit"}, ours["pre_tokenizer"]],
    ) and all(step["type"] in _BY_CHARACTER or step in about_spaces for step in normalizers)
