"""Each token's place in its text, and its word. They equal tokenizers', but for one thing.

That library gives every byte of a run of unknown characters the whole run's place. Here each has
the place of its own character.
"""

from collections.abc import Sequence
from functools import cache
from itertools import takewhile

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.base.symbols import END, to_symbols
from hf_unigram.text.alignment import Aligner
from hf_unigram.text.alphabet import Bytes
from hf_unigram.text.steps import backend_normalizer, flattened
from hf_unigram.text.vocabulary import Vocabulary
from hf_unigram.text.words import is_white

NO_WORD = -1
_COMMON_STARTS, _COMMON_LENGTHS = 4096, 16
# `leading` and `trailing` count the spaces in a token's spelling, which `trim` takes off its place.
TOKEN = np.dtype([(n, np.int32) for n in ("id", "start", "end", "word", "leading", "trailing")])


class Locator:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self._pipeline = pipeline = vocabulary.pipeline
        self.aligner = Aligner(pipeline)
        steps = flattened(vocabulary.spec["post_processor"])
        self._trims = [step["add_prefix_space"] for step in steps if step.get("trim_offsets")]
        # As tokenizers shows each token, or None if it shows the text in the token's place.
        self.spellings: list[str | None] = list(vocabulary.pieces)
        normalize = backend_normalizer(pipeline.normalizers)
        for token in pipeline.added:
            content = normalize(token["content"]) if token["normalized"] else token["content"]
            self.spellings[token["id"]] = None if token["lstrip"] or token["rstrip"] else content
        if vocabulary.unk_id is not None:
            self.spellings[vocabulary.unk_id] = None
        self._varies = np.array([spelling is None for spelling in self.spellings])
        counted = self.spellings if self._trims else []
        self._margins = np.array([_margins(spelling or "") for spelling in counted], np.int32)

    def locate(self, texts: Ragged, ids: Ragged, spans: Array) -> Ragged:
        """A row of TOKEN for each text.

        `ids` has a row for each word of the texts. `spans`, (tokens, 2), counts symbols from the
        start of the token's word.
        """
        split = self._pipeline.splitter.split(texts)
        symbols = to_symbols(split.words)
        bounds = symbols.offsets
        places = self.aligner.places(texts, Ragged.from_offsets(symbols.data, bounds[split.rows]))
        if isinstance(self._pipeline.alphabet, Bytes):
            codes = symbols.data
            widths = np.where(
                codes < END, np.searchsorted([0, 0x80, 0x800, 0x10000], codes, "right"), 1
            )
            places, bounds = places.repeat(widths, axis=0), offsets_of(widths)[bounds]
        tokens, firsts = np.zeros(len(ids.data), TOKEN), bounds[:-1].repeat(ids.lengths)
        tokens["id"] = ids.data
        tokens["start"] = places[firsts + spans[:, 0], 0]
        tokens["end"] = places[firsts + spans[:, 1] - 1, 1]
        tokens["word"] = words_of_tokens(ids.lengths, split.rows).data
        located = Ragged.from_offsets(tokens, ids.offsets[split.rows])
        if self._trims:
            self._count_margins(texts, located)
        return located

    def trim(self, tokens: Array, firsts: Array) -> None:
        """Take spaces out of places, if the post-processor does. `firsts` open a text or a row."""
        start, end, trailing = tokens["start"], tokens["end"], tokens["trailing"]
        for keeps_prefix in self._trims:
            opens = start == 0
            opens[firsts] = True
            leading = np.where(
                keeps_prefix & opens & (tokens["leading"] == 1), 0, tokens["leading"]
            )
            start[:] = np.minimum(start + leading, end)
            end[:] = np.where(end >= trailing, np.maximum(end - trailing, start), end)

    def _count_margins(self, texts: Ragged, located: Ragged) -> None:
        tokens = located.data
        margins = self._margins[tokens["id"]]
        varying = np.flatnonzero(self._varies[tokens["id"]])
        rows, owners = np.unique(
            np.searchsorted(located.ends, varying, "right"), return_inverse=True
        )
        strings = texts[rows].to_strings()
        places = zip(owners.tolist(), tokens[["start", "end"]][varying].tolist(), strict=True)
        found = [_margins(strings[owner][start:end]) for owner, (start, end) in places]
        margins[varying] = np.reshape(found, (-1, 2))
        tokens["leading"], tokens["trailing"] = margins.T


def words_of_tokens(lengths: Array, rows: Array) -> Ragged:
    """For each text, its tokens' words. `lengths` counts the tokens of words `rows[i]` and on."""
    words = np.diff(rows)
    numbers = ranges(np.zeros_like(words), words).astype(np.int32)
    return Ragged.from_offsets(numbers.repeat(lengths), offsets_of(lengths)[rows])


def template_tokens(ids: Sequence[int]) -> Array:
    """Tokens that come from no text."""
    tokens = np.zeros(len(ids), TOKEN)
    tokens["id"], tokens["word"] = ids, NO_WORD
    return tokens


def as_pairs(starts: Array, ends: Array) -> Array:
    """A tuple for each place. Tuples are slow to make, so the common ones come from a table."""
    lengths = ends - starts
    is_rare = (starts >= _COMMON_STARTS) | (lengths >= _COMMON_LENGTHS) | (lengths < 0)
    pairs: Array = _common_pairs().take(starts * _COMMON_LENGTHS + lengths, mode="clip")
    # The rows of a batch have many of the others in common.
    rare, order = np.unique(
        starts[is_rare].astype(np.int64) << 32 | ends[is_rare], return_inverse=True
    )
    pairs[is_rare] = _pairs(*np.divmod(rare, 1 << 32)).take(order)
    return pairs


@cache
def _common_pairs() -> Array:
    starts, lengths = np.divmod(np.arange(_COMMON_STARTS * _COMMON_LENGTHS), _COMMON_LENGTHS)
    numbers = np.arange(_COMMON_STARTS + _COMMON_LENGTHS).astype(object)
    return _pairs(numbers[starts], numbers[starts + lengths])


def _pairs(starts: Array, ends: Array) -> Array:
    return np.fromiter(zip(starts.tolist(), ends.tolist(), strict=True), object, len(starts))


def as_word_ids(words: Array) -> list[int | None]:
    """Python ints, and None for NO_WORD, which is the last item."""
    numbers = np.array([*range(words.max(initial=0) + 1), None], object)
    listed: list[int | None] = numbers[words].tolist()
    return listed


def _margins(spelling: str) -> tuple[int, int]:
    """The spaces at each end. ByteLevel's character for one counts, whatever the alphabet."""
    blanks = [character == "Ġ" or is_white(ord(character)) for character in spelling]
    return sum(takewhile(bool, blanks)), sum(takewhile(bool, reversed(blanks)))
