"""Running each kind of pre-tokenizer step. A cutter takes words and returns finer ones."""

from collections.abc import Callable, Container
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.symbols import spell_added
from hf_unigram.base.table import WordTable
from hf_unigram.text.automaton import Automaton
from hf_unigram.text.character_map import CharacterMap
from hf_unigram.text.regex_program import Unsupported, compile_regex
from hf_unigram.text.steps import CuttingStep, Pattern, Runs, Spaces, backend_of, replace
from hf_unigram.text.words import Split, is_added

if TYPE_CHECKING:
    from tokenizers import Tokenizer

Cutter = Callable[[Split], Split]


def kernel_cutter(step: CuttingStep) -> Cutter | None:
    """None if only the tokenizers library can run the step."""
    match step:
        case Spaces():
            return _SpaceSpeller(step)
        case Runs():
            # The letters name the sets that `_kinds` fills.
            program = compile_regex("a|b+|c+")
            kinds = partial(_kinds, backend_of(pre_tokenizers=[step.json]), program.sets)
            return Automaton(program, kinds, keeps_matches=True, keeps_gaps=False)
        case Pattern():
            try:
                program = compile_regex(step.regex)
                removers = [backend_of([replace(members, "")]) for members in program.sets]
                membership = partial(_members, removers)
                return Automaton(program, membership, step.keeps_matches, step.keeps_gaps)
            except Unsupported:
                pass
    return None


def cutter(step: CuttingStep) -> Cutter:
    return kernel_cutter(step) or partial(_cut_distinct, backend_of(pre_tokenizers=[step.json]))


def backend_words(backend: "Tokenizer", texts: Ragged, added: dict[int, int]) -> Split:
    """The words that a `backend_of` makes. `added` takes its added tokens' ids to our numbers."""
    encodings = backend.encode_batch(texts.to_strings())
    words = [
        spell_added(added[number]) if number in added else word.encode()
        for encoding in encodings
        for number, word in zip(encoding.ids, encoding.tokens, strict=True)
    ]
    return Split(Ragged.from_bytes(words), offsets_of(np.array([*map(len, encodings)], np.int64)))


def _cut_distinct(backend: "Tokenizer", split: Split) -> Split:
    table = WordTable()
    order = table.add(split.words)
    text = ~is_added(table.words)
    whole = Split.of_words(table.words)
    parts = whole.replaced(text, backend_words(backend, table.words[text], {})).select(order)
    return Split(parts.words, parts.rows[split.rows])


def _members(removers: list["Tokenizer"], characters: str) -> list[Container[str]]:
    # Line ends keep neighbours apart, which could otherwise match together when case is ignored.
    spaced = "\n".join(characters)
    return [set(characters) - set(remover.normalizer.normalize_str(spaced)) for remover in removers]


def _kinds(backend: "Tokenizer", names: list[str], characters: str) -> list[Container[str]]:
    """The characters that stand alone (a), join a letter (b), or join only their like (c)."""
    cut = backend.pre_tokenizer.pre_tokenize_str
    kinds: dict[str, set[str]] = {name: set() for name in names}
    for character in characters:
        if twice := cut(character * 2):
            joined = "b" if len(cut(f"x{character}")) == 1 else "c"
            kinds["a" if len(twice) == 2 else joined].add(character)
    return list(kinds.values())


class _SpaceSpeller:
    def __init__(self, step: Spaces) -> None:
        self._step, self._symbol = step, np.frombuffer(step.symbol.encode(), np.uint8)
        self._map = CharacterMap(lambda character: character.replace(" ", step.symbol))

    def __call__(self, split: Split) -> Split:
        words = split.words if self._step.symbol == " " else self._map.apply(split.words)[0]
        if self._step.scheme == "never":
            return Split(words, split.rows)
        wanted = np.full(len(words) + 1, self._step.scheme == "always")
        wanted[split.rows] = True
        heads = words.data.take(words.starts[:, None] + np.arange(len(self._symbol)), mode="clip")
        bare = wanted[:-1] & ~is_added(words) & (heads != self._symbol).any(axis=1)
        prefixed = words.framed(self._symbol.tolist(), ())
        starts = prefixed.starts + len(self._symbol) * ~bare
        return Split(Ragged(prefixed.data, starts, prefixed.ends), split.rows)
