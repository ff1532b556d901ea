"""Texts to words, exactly as the tokenizers library cuts them, by the quickest way that serves."""

import copy
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.symbols import spell_added
from hf_unigram.text import cutting
from hf_unigram.text.character_map import CharacterMap
from hf_unigram.text.metaspace import cut_metaspace, cut_one
from hf_unigram.text.normalizer import Normalizer, clings
from hf_unigram.text.steps import (
    METASPACE,
    SQUEEZE_SPACES,
    TRIM_END,
    WORDS,
    CuttingStep,
    Effect,
    Json,
    NormalizingStep,
    Runs,
    Spaces,
    backend_normalizer,
    backend_of,
    before_each,
)
from hf_unigram.text.sure_cuts import sure_cuts
from hf_unigram.text.words import NO_PREFIX, Prefix, Split, Token, WordCutter

_SPACE = ord(" ")
_NEUTRAL = "0"  # a character that no normaliser changes

Normalizers = Sequence[NormalizingStep]
Cuts = Sequence[CuttingStep]


class Splitter(Protocol):
    def split(self, texts: Ragged) -> Split: ...


def choose_splitter(normalizers: Normalizers, cuts: Cuts, added: Sequence[Json]) -> Splitter:
    if not _kernels_find(added) or not _kernels_know_first(normalizers, cuts):
        general: Splitter = BackendSplitter(normalizers, cuts, added)
    elif (
        cuts
        and cuts[0] != WORDS
        and not isinstance(cuts[0], Spaces)
        and not cutting.kernel_cutter(cuts[0])
    ):
        return BackendSplitter(normalizers, cuts, added)
    else:
        staged = StagedSplitter(normalizers, cuts, added)
        general = staged.word_cutter if staged.is_one_step else staged
    if _is_like_sentencepiece(normalizers, cuts):
        return MetaspaceSplitter(normalizers, cuts, added, general)
    return general


def split_inner(splitter: Splitter, words: Ragged) -> Split:
    """Cut words from inside longer texts, each with the whitespace before it."""
    if isinstance(splitter, WordCutter):
        return splitter.split(words, inner=True)
    # Put a character before each, and then take off whatever that became.
    lead = int(splitter.split(Ragged.from_text(_NEUTRAL.encode())).words.lengths.sum())
    split = splitter.split(words.framed([ord(_NEUTRAL)], ()))
    data, offsets = split.words.pack()
    bounds = np.repeat(offsets[split.rows[:-1]] + lead, np.diff(split.rows))
    starts = np.maximum(offsets[:-1], bounds)
    kept = starts < offsets[1:]
    return Split(Ragged(data, starts, offsets[1:])[kept], offsets_of(kept)[split.rows])


class BackendSplitter:
    """Any pipeline, at the tokenizers library's own speed."""

    def __init__(self, normalizers: Normalizers, cuts: Cuts, added: Sequence[Json]) -> None:
        self._backend = backend_of([s.json for s in normalizers], [s.json for s in cuts], added)
        ids = (self._backend.token_to_id(token["content"]) for token in added)
        self._added = {token_id: number for number, token_id in enumerate(ids)}

    def split(self, texts: Ragged) -> Split:
        return cutting.backend_words(self._backend, texts, self._added)


class StagedSplitter:
    """The library's own order: added tokens, the normaliser, normalised tokens, and each cut."""

    def __init__(self, normalizers: Normalizers, cuts: Cuts, added: Sequence[Json]) -> None:
        normalize = backend_normalizer(normalizers) if any(t["normalized"] for t in added) else None
        raw: list[Token] = []
        late: list[Token] = []
        for number, token in enumerate(added):
            content = (
                normalize(token["content"])
                if normalize and token["normalized"]
                else token["content"]
            )
            found = Token(content.encode(), number, token["lstrip"], token["rstrip"])
            (late if token["normalized"] else raw).append(found)
        prefix, normalizers, cuts = _fuse_prefix(normalizers, cuts, normalizers_too=not late)
        self._normalizer, self._first_cutter = Normalizer(normalizers), None
        if normalizers or (raw and late):
            self._first_cutter = WordCutter(raw, at_spaces=False)
            raw = [Token(spell_added(token.number), token.number) for token in raw]
        at_spaces = bool(cuts) and cuts[0] == WORDS
        tokens = [token for token in raw + late if token.spelling]
        self.word_cutter = WordCutter(tokens, prefix, at_spaces=at_spaces)
        self._cutters = list(map(cutting.cutter, cuts[at_spaces:]))
        self.is_one_step = not self._first_cutter and not self._cutters
        self._sure_cuts = sure_cuts(cuts)

    def in_chunks(self) -> Splitter | None:
        """One that makes only the sure cuts, if `refine` can finish each chunk alone."""
        if self._sure_cuts is None:
            return None
        coarse = copy.copy(self)
        coarse.word_cutter, coarse._cutters = self.word_cutter.with_cuts(self._sure_cuts), []
        return coarse

    def split(self, texts: Ragged) -> Split:
        if self._first_cutter:
            stretches = self._first_cutter.split(texts)
            data, offsets = self._normalizer(stretches.words).pack()
            texts = Ragged.from_offsets(data, offsets[stretches.rows])
        return self.refine(self.word_cutter.split(texts))

    def refine(self, split: Split) -> Split:
        for cut in self._cutters:
            split = cut(split)
        return split


class MetaspaceSplitter:
    """Normalises and cuts in one pass, and leaves the texts that it finds hard to `general`."""

    def __init__(
        self, normalizers: Normalizers, cuts: Cuts, added: Sequence[Json], general: Splitter
    ) -> None:
        self._general = general
        self._backend = backend_of([s.json for s in normalizers], [s.json for s in cuts])
        tidying = [step.json for step in normalizers if step.effect is Effect.TIDIES_SPACES]
        tidies = tidying == [step.json for step in normalizers[-2:]] == [SQUEEZE_SPACES, TRIM_END]
        self._squeezes = (tidies or isinstance(cuts[0], Runs)) and not any(
            step.effect is Effect.PREPENDS or step.json.get("content") == METASPACE
            for step in normalizers
        )
        self._may_delete = Spaces(METASPACE, "first") not in cuts
        normalize = backend_normalizer(normalizers)
        contents = [token["content"] for token in added]
        contents += [normalize(token["content"]) for token in added if token["normalized"]]
        # Any text that holds an added token holds one of these characters.
        self._openers = {(content.strip(f" {METASPACE}") or " ")[0] for content in contents}
        self._characters = CharacterMap(self._replacement)

    def split(self, texts: Ragged) -> Split:
        easy, hard = cut_metaspace(texts, self._characters, self._squeezes)
        return easy.replaced(hard, self._general.split(texts[hard])) if hard.any() else easy

    def split_one(self, text: Array, data: Array, cuts: Array) -> int:
        """As `cut_one`. `split` teaches it new characters."""
        return cut_one(text, self._characters, self._squeezes, data, cuts)

    def _replacement(self, character: str) -> str | None:
        framed = "".join(self._backend.encode(_NEUTRAL + character + _NEUTRAL).tokens)
        text = framed[2:-1].replace(METASPACE, " ")
        hard = (
            clings(character)
            or any(other.isspace() for other in text.replace(" ", ""))
            or self._openers.intersection(character + text)
            or character == METASPACE
            or not (text or self._may_delete)
            or (framed[:2], framed[-1:]) != (METASPACE + _NEUTRAL, _NEUTRAL)
        )
        return None if hard else text


def _kernels_find(added: Sequence[Json]) -> bool:
    strips = any(token["lstrip"] or token["rstrip"] for token in added)
    spaced = any(token["content"] != token["content"].strip() for token in added)
    return not any(token["single_word"] for token in added) and not (strips and spaced)


def _kernels_know_first(normalizers: Normalizers, cuts: Cuts) -> bool:
    """The library's "first" means the text's first character, and ours means its first word."""
    firsts = [
        n for n, step in enumerate(cuts) if isinstance(step, Spaces) and step.scheme == "first"
    ]
    return not firsts or (firsts == [0] and all(step.keeps_start for step in normalizers))


def _is_like_sentencepiece(normalizers: Normalizers, cuts: Cuts) -> bool:
    if any(step.effect is Effect.OTHER or step.space for step in normalizers):
        return False
    match cuts:
        case [Spaces(symbol, "always" | "first"), cut] | [
            Runs(name="WhitespaceSplit"),
            Spaces(symbol, "always"),
            cut,
        ]:
            return symbol == METASPACE and cut == before_each(symbol)
    return False


def _fuse_prefix(
    normalizers: Normalizers, cuts: Cuts, *, normalizers_too: bool
) -> tuple[Prefix, Normalizers, Cuts]:
    """The steps that only add a leading space, as one rule for the word cutter; and the others."""
    prefix = NO_PREFIX
    match cuts:
        case [Spaces(" ", scheme), *cuts]:
            prefix = Prefix((_SPACE * (scheme != "never"), 0), (_SPACE * (scheme == "always"), 0))
    last = normalizers[-1] if normalizers and normalizers_too else None
    if last and last.effect is Effect.DOUBLES_FIRST_SPACE:
        return Prefix(*((bare, _SPACE) for bare, _ in prefix)), normalizers[:-1], cuts
    if last and last.effect is Effect.PREPENDS and last.json["prepend"] == " ":
        return Prefix((_SPACE, _SPACE), (_SPACE, _SPACE)), normalizers[:-1], cuts
    return prefix, normalizers, cuts
