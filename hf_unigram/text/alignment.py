"""Where in a text each character of its words came from, as the tokenizers library has it.

A kernel walks a text and its words side by side. Wherever they part in a way that it does not know,
as when a normaliser composes or deletes characters, the library is asked about that text.
"""

from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import Ragged, offsets_of, ranges, read_only
from hf_unigram.base.symbols import END, FIRST_ADDED, read_symbol
from hf_unigram.text.character_map import HARD, CharacterMap, Table
from hf_unigram.text.normalizer import clings
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.steps import (
    Effect,
    Opaque,
    Pattern,
    Runs,
    Spaces,
    backend_normalizer,
    backend_of,
    regex_of,
)
from hf_unigram.text.words import is_white

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_BY_CHARACTER = {"type": "BPE", "unk_token": "\0\0", "vocab": {"\0\0": 0}, "merges": []}
_NO_MATCH = 0xFFFFFFFF  # stands for a character that only the library can place
# What a pipeline does with whitespace: its symbol for a space, and then four flags.
_SPACE, _KEEPS, _DROPS, _SQUEEZES, _STRIPS_START = range(5)
Arrays = tuple[Array, ...]


class Aligner:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, normalizers = pipeline, pipeline.normalizers
        self._normalize = backend_normalizer(
            [step for step in normalizers if step.effect in (Effect.MAPS, Effect.COMPOSES)]
        )
        self._composes = any(step.effect is Effect.COMPOSES for step in normalizers)
        self._characters = CharacterMap(self._replacement)
        drops = any(isinstance(cut, Runs) and cut.drops_spaces for cut in pipeline.cuts[:1])
        tidying = [step for step in normalizers if step.effect is Effect.TIDIES_SPACES]
        squeezes = any("pattern" in s.json and regex_of(s.json) == " {2,}" for s in tidying)
        strips = not drops and not all(step.keeps_start for step in tidying)
        keeps = pipeline.keeps_characters
        self._rules = np.array([ord(pipeline.space), keeps, drops, squeezes, strips])
        self._uses_kernel = _is_walkable(pipeline, drops)

        tokens = pipeline.added
        contents, _ = self._expected(Ragged.from_strings([token["content"] for token in tokens]))
        flags = [[token[name] for name in ("lstrip", "rstrip", "normalized")] for token in tokens]
        self._added = (contents.data, contents.offsets, np.array(flags, np.bool_).reshape(-1, 3))

    def places(self, texts: Ragged, symbols: Ragged) -> Array:
        """The start and end of each symbol in its text, in characters: int32 (symbols, 2).

        Row i of `symbols` holds the words of text i, each with its END, whose place is not set.
        """
        places, hard = np.empty((len(symbols.data), 2), np.int32), np.ones(len(texts), np.bool_)
        if self._uses_kernel:
            expected, owners = self._expected(texts)
            source = (expected.data, owners, expected.offsets)
            words = (symbols.data, symbols.offsets)
            _align(source, words, self._added, self._rules, places, hard)
        if hard.any():
            encodings = self._backend.encode_batch(texts[hard].to_strings())
            bounds = chain.from_iterable(chain.from_iterable(e.offsets for e in encodings))
            slots = ranges(symbols.starts[hard], symbols.lengths[hard])
            places[slots[symbols.data[slots] != END]] = np.fromiter(bounds, np.int32).reshape(-1, 2)
        return places

    def is_quick_for(self, texts: Ragged) -> bool:
        """Whether the kernel is likely to place most of these texts by itself."""
        if not self._uses_kernel:
            return False
        expected, _ = self._expected(texts)
        hard = np.flatnonzero(expected.data[: expected.reach] == _NO_MATCH)
        return 3 * len(np.unique(expected.ends.searchsorted(hard, "right"))) <= len(texts)

    @cached_property
    def _backend(self) -> "Tokenizer":
        """To it, each character of a word is a token."""
        pipeline = self._pipeline
        normalizers, cuts = [s.json for s in pipeline.normalizers], [s.json for s in pipeline.cuts]
        return backend_of(normalizers, cuts, pipeline.added, _BY_CHARACTER)

    def _expected(self, texts: Ragged) -> tuple[Ragged, Array]:
        """The texts' characters, each normalised by itself; and where each of those came from."""
        table, size = self._characters.table_for(texts)
        codes = np.empty(size + int(texts.lengths.sum()), np.uint32)
        owners, offsets = np.empty(len(codes), np.int32), offsets_of(texts.lengths)
        _expand((read_only(texts.data), texts.starts, texts.ends), table, (codes, owners, offsets))
        return Ragged.from_offsets(codes, offsets), owners

    def _replacement(self, character: str) -> str | None:
        if self._composes and clings(character):
            return None
        space = self._pipeline.space
        text = self._normalize(character).replace(space, " ")
        # Whitespace may be swallowed before normalising or after, so the two must agree on it.
        blanks = [is_white(ord(other)) for other in text]
        agrees = blanks == [True] if is_white(ord(character)) else text and not any(blanks)
        return text.replace(" ", space) if agrees else None


def _is_walkable(pipeline: Pipeline, drops: bool) -> bool:
    """Whether a space can be added only where `_align_text` looks for one."""
    for step in pipeline.normalizers:
        adds = step.effect is Effect.PREPENDS or step.space or step.json.get("content") == "▁"
        if step.effect is Effect.OTHER or (drops and adds):
            return False
    return not any(
        isinstance(cut, Opaque)
        or (isinstance(cut, Spaces) and place > drops)
        or (isinstance(cut, Pattern) and not (cut.keeps_matches and cut.keeps_gaps))
        or (isinstance(cut, Runs) and cut.drops_spaces and place > 0)
        for place, cut in enumerate(pipeline.cuts)
    )


@kernel
def _expand(texts: Arrays, table: Table, out: Arrays) -> None:
    source, starts, ends = texts
    numbers, spelling, spelling_starts, spelling_ends = table
    codes, owners, offsets = out
    size = 0
    for row in range(len(starts)):
        position, character = starts[row], 0
        while position < ends[row]:
            code, position = read_symbol(source, position)
            number = numbers[code]
            if number == HARD:
                codes[size], owners[size] = _NO_MATCH, character
                size += 1
            else:
                at = spelling_starts[number]
                while at < spelling_ends[number]:
                    codes[size], at = read_symbol(spelling, at)
                    owners[size] = character
                    size += 1
            character += 1
        offsets[row + 1] = size


@helper
def _after_whitespace(text: Array, at: int, space: int) -> int:
    while at < len(text) and (text[at] == space or is_white(text[at])):
        at += 1
    return at


@helper
def _leading_spaces(codes: Array, space: int) -> int:
    count = 0
    for code in codes:
        if code != space and code != END:
            break
        count += code == space
    return count


@helper
def _find_added(text: Array, at: int, number: int, added: Arrays, rules: Array) -> tuple[int, int]:
    """The start and end of an added token that comes next in the text, or HARD for both."""
    contents, offsets, flags = added
    lstrip, rstrip, normalized = flags[number, 0], flags[number, 1], flags[number, 2]
    if (lstrip or rstrip) and normalized and not rules[_KEEPS]:
        return HARD, HARD
    end = _after_whitespace(text, at, rules[_SPACE]) if lstrip or not rules[_KEEPS] else at
    start = at if lstrip else end
    for code in contents[offsets[number] : offsets[number + 1]]:
        if end == len(text) or text[end] != code or code == _NO_MATCH:
            return HARD, HARD
        end += 1
    return start, _after_whitespace(text, end, rules[_SPACE]) if rstrip else end


@helper
def _align_text(text: Array, symbols: Array, added: Arrays, rules: Array, places: Array) -> bool:
    """Sets `places` to positions in `text`. Returns whether the text and its words agree."""
    space = rules[_SPACE]
    at, prefix, may_have_prefix = 0, 0, True
    for index in range(len(symbols)):
        symbol = symbols[index]
        if symbol == END:
            may_have_prefix |= rules[_DROPS] != 0
        elif symbol > END:
            start, at = _find_added(text, at, symbol - FIRST_ADDED, added, rules)
            if start == HARD:
                return False
            places[index, 0], places[index, 1], may_have_prefix = start, at, True
        else:
            if may_have_prefix:
                after = _after_whitespace(text, at, space)
                if rules[_STRIPS_START] and after > at:
                    return False
                at, may_have_prefix = after if rules[_DROPS] else at, False
                prefix = _leading_spaces(symbols[index:], space) - _leading_spaces(text[at:], space)
            while rules[_SQUEEZES] and at + 1 < len(text) and text[at] == text[at + 1] == space:
                at += 1  # a squeezed run takes the place of its last space
            if at == len(text) or (prefix <= 0 and text[at] != symbol):
                return False
            places[index, 0], places[index, 1] = at, at + 1
            at, prefix = at + (prefix <= 0), prefix - 1  # a prefix shares the next one's place
    return _after_whitespace(text, at, space) == len(text)


@kernel
def _align(
    texts: Arrays, words: Arrays, added: Arrays, rules: Array, places: Array, hard: Array
) -> None:
    codes, owners, offsets = texts
    symbols, bounds = words
    for row in range(len(hard)):
        text, owner = codes[offsets[row] : offsets[row + 1]], owners[offsets[row] :]
        own, found = symbols[bounds[row] : bounds[row + 1]], places[bounds[row] :]
        hard[row] = not _align_text(text, own, added, rules, found)
        for index in range(0 if hard[row] else len(own)):
            if own[index] != END:
                found[index, 0] = owner[found[index, 0]]
                found[index, 1] = owner[found[index, 1] - 1] + 1
