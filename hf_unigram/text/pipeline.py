"""The one owner of what happens to text before a model sees it, and after."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from hf_unigram.text.alphabet import Alphabet, Atoms, Bytes, Characters
from hf_unigram.text.steps import (
    WORDS,
    CuttingStep,
    Effect,
    Json,
    NormalizingStep,
    Pattern,
    Runs,
    Spaces,
    before_each,
    cutting_steps,
    flattened,
)

if TYPE_CHECKING:
    from hf_unigram.text.splitters import Splitter

WHITESPACE_CUT = "whitespace"


@dataclass(frozen=True)
class Joining:
    """A decoder that only joins the pieces' bytes, with a space for each `space` in them."""

    space: str
    strips_prefix: bool


@dataclass(frozen=True)
class Pipeline:
    normalizers: Sequence[NormalizingStep]
    cuts: Sequence[CuttingStep]
    alphabet: Alphabet
    added: Sequence[Json]  # the added tokens that text can spell
    joining: Joining | None  # None for any other decoder

    @classmethod
    def parse(cls, spec: Json, added: Sequence[Json]) -> "Pipeline":
        """From a tokenizer.json, in the form that today's tokenizers library writes."""
        normalizers = list(map(NormalizingStep.parse, flattened(spec["normalizer"])))
        steps = list(flattened(spec["pre_tokenizer"]))
        cuts = [cut for step in steps for cut in cutting_steps(step, last=step is steps[-1])]
        alphabet: Alphabet = Characters()
        if steps and steps[-1]["type"] == "ByteLevel":
            alphabet = Bytes()
        elif atoms := Atoms.find(normalizers):
            alphabet = atoms[0]
        return cls(normalizers, cuts, alphabet, added, _joining(spec["decoder"]))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "splitter"}

    @cached_property
    def splitter(self) -> "Splitter":
        """Its words are not yet spelled in the alphabet."""
        from hf_unigram.text.splitters import choose_splitter  # which loads Numba

        return choose_splitter(self.normalizers, self.cuts, self.added)

    @cached_property
    def for_training(self) -> "Pipeline":
        """Without the steps that depend on the vocabulary, which is yet to be learned."""
        atoms = Atoms.find(self.normalizers)
        return replace(self, normalizers=self.normalizers[: atoms[1]]) if atoms else self

    @cached_property
    def space(self) -> str:
        """The character that stands for a space in words."""
        symbols = [step.symbol for step in self.cuts if isinstance(step, Spaces)]
        symbols += [step.space for step in self.normalizers if step.space]
        return next((symbol for symbol in symbols if symbol != " "), " ")

    def spell(self, text: str) -> str:
        """Normalised text, as pieces spell it."""
        return self.alphabet.spell(text.replace(" ", self.space))

    @cached_property
    def cuts_at_spaces(self) -> bool:
        """Whether its first cut is at whitespace, which no piece can then cross."""
        first = next((step for step in self.cuts if not isinstance(step, Spaces)), None)
        return first in (WORDS, before_each(self.space)) or (
            isinstance(first, Runs) and first.drops_spaces
        )

    @property
    def keeps_texts_whole(self) -> bool:
        """Whether only added tokens cut a text, so that a piece may span words."""
        return all(isinstance(step, Spaces) for step in self.cuts)

    @cached_property
    def has_own_cut(self) -> bool:
        """Whether a rule other than whitespace settles where words end."""
        steps = [step for step in self.cuts if not isinstance(step, Spaces)]
        plain = (WORDS, before_each(self.space), Runs({}, "WhitespaceSplit"))
        return any(step not in plain for step in steps)

    @cached_property
    def cut(self) -> str:
        """Names the counts that it can be trained on.

        If it works word by word, texts are counted as they are, cut at whitespace, and only their
        distinct words go through it. Otherwise it runs first, and its own words are counted.
        """
        spans_words = any(step.effect is Effect.OTHER for step in self.normalizers) or any(
            token["rstrip"] or len(f"-{token['content']}-".split()) > 1 for token in self.added
        )
        if self.cuts_at_spaces and not spans_words:
            return WHITESPACE_CUT
        tokens = sorted(sorted((token | {"id": 0}).items()) for token in self.added)
        steps = [step.json for step in self.normalizers] + [step.json for step in self.cuts]
        return hashlib.sha256(json.dumps([steps, tokens], sort_keys=True).encode()).hexdigest()[:16]

    @cached_property
    def keeps_characters(self) -> bool:
        """Whether the words, end to end, are the text itself after at most a leading space."""
        prefixes = (Effect.PREPENDS, Effect.DOUBLES_FIRST_SPACE)
        for step in self.normalizers:
            if step.effect not in prefixes or step.json.get("prepend", " ") != " ":
                return False
        for place, cut in enumerate(self.cuts):
            is_prefix = isinstance(cut, Spaces) and cut.symbol == " " and place == 0
            if not is_prefix and not (
                isinstance(cut, Pattern) and cut.keeps_matches and cut.keeps_gaps
            ):
                return False
        return True

    @property
    def changes_spaces(self) -> bool:
        """Of a pipeline that `keeps_characters`: whether it may add a space, or swallow one."""
        swallows = any(token["lstrip"] or token["rstrip"] for token in self.added)
        return swallows or bool(self.normalizers) or any(isinstance(s, Spaces) for s in self.cuts)


def _joining(decoder: Json | None) -> Joining | None:
    steps, space = list(flattened(decoder)), " "
    match steps:
        case [{"type": "Replace", "pattern": {"String": symbol}, "content": " "}, *steps]:
            space = symbol
    match steps:
        case [{"type": "ByteFallback"}, {"type": "Fuse"}]:
            return Joining(space, strips_prefix=False)
        case [
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ]:
            return Joining(space, strips_prefix=True)
    return None
