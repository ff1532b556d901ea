"""Running a normaliser over many texts: by table where it works character by character."""

import itertools
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.text.character_map import CharacterMap
from hf_unigram.text.steps import Effect, NormalizingStep, backend_normalizer
from hf_unigram.text.words import is_added

# Characters that join a neighbour's grapheme or compose with it.
_CLINGING = r"[\p{M}\p{Cn}\p{GCB=EX}\p{GCB=SM}\p{GCB=PP}\p{GCB=ZWJ}\p{GCB=RI}\p{GCB=V}\p{GCB=T}\r]"

Normalize = Callable[[str], str]


def clings(character: str) -> bool:
    import regex

    return bool(regex.search(_CLINGING, character + unicodedata.normalize("NFKD", character)[0]))


class Normalizer:
    def __init__(self, steps: Sequence[NormalizingStep]) -> None:
        self._stages: list[Callable[[Ragged], Ragged]] = []
        by_character = (Effect.MAPS, Effect.COMPOSES)
        for by_table, group in itertools.groupby(steps, lambda step: step.effect in by_character):
            members = list(group)
            normalize = backend_normalizer(members)
            if by_table:
                composes = any(step.effect is Effect.COMPOSES for step in members)
                table = CharacterMap(partial(_replacement, normalize, composes))
                self._stages.append(partial(_by_table, table, normalize))
            else:
                self._stages.append(partial(_by_backend, normalize))

    def __call__(self, stretches: Ragged) -> Ragged:
        """A stretch is the text between two added tokens, or an added token, which stays."""
        for stage in self._stages:
            stretches = stage(stretches)
        return stretches


def _replacement(normalize: Normalize, composes: bool, character: str) -> str | None:
    text = normalize(character)
    # An earlier step may make a mark that a later one composes.
    return None if composes and any(map(clings, character + text[:1])) else text


def _by_table(table: CharacterMap, normalize: Normalize, stretches: Ragged) -> Ragged:
    easy, hard = table.apply(stretches)
    return easy.replaced(hard, _normalized(normalize, stretches, hard)) if hard.any() else easy


def _by_backend(normalize: Normalize, stretches: Ragged) -> Ragged:
    text = stretches.lengths > 0
    text[text] = ~is_added(stretches[text])
    return stretches.replaced(text, _normalized(normalize, stretches, text))


def _normalized(normalize: Normalize, stretches: Ragged, mask: Array) -> Ragged:
    texts = map(bytes.decode, stretches[np.flatnonzero(mask)].to_bytes())
    return Ragged.from_strings(list(map(normalize, texts)))
