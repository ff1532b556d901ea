"""Texts to ids, a block at a time. Only words that are not in the cache are segmented."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import GrowingRows, Ragged, merged, offsets_of, ranges
from hf_unigram.base.symbols import spell_added, to_symbols
from hf_unigram.base.table import WordTable
from hf_unigram.base.threads import thread_map
from hf_unigram.lattice.trie import build_trie
from hf_unigram.lattice.viterbi import best_path
from hf_unigram.runtime.offsets import Locator
from hf_unigram.runtime.path_to_ids import NO_SPANS, UNKNOWN, PathToIds
from hf_unigram.runtime.sentence import MAX_SENTENCE, SentenceEncoder
from hf_unigram.runtime.sentence_sampler import SentenceSampler
from hf_unigram.runtime.word_cache import WordCache
from hf_unigram.text.alphabet import Atoms, Bytes
from hf_unigram.text.byte_level import in_bytes
from hf_unigram.text.presets import RESERVED_SCORE
from hf_unigram.text.splitters import BackendSplitter, Splitter, StagedSplitter
from hf_unigram.text.vocabulary import SCORE_STEP, Vocabulary
from hf_unigram.text.words import Split, WordCutter

UNKNOWN_PENALTY = 10.0  # below the lowest score, as in tokenizers and SentencePiece
_FEW_WORDS = 100  # too few to repay a table
_STRETCH = 256  # words of a very long text that stay in one block
_BACKEND_IS_QUICKER = 512  # bytes, in a pipeline that takes us several calls
# A block must repay its calls, and what is made from it should stay in the processor's cache.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 15, 1 << 20


@dataclass(slots=True)
class Words:
    distinct: Ragged
    order: Array  # uint32: the texts' words, as places in `distinct`
    rows: Array  # int64 (texts + 1,), into `order`


class Encoder:
    """Lattice pieces are the vocabulary's, then the added tokens, then the unknown character."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.pipeline, self.splitter = vocabulary.pipeline, vocabulary.pipeline.splitter
        scores = np.array(
            vocabulary.backend_scores[: len(vocabulary.spec["model"]["vocab"])], np.float64
        )
        spelled = [piece.encode() for piece in vocabulary.pieces[: len(scores)]]
        for number in _never_best(vocabulary):
            spelled[number] = b""
        added = [token["id"] for token in self.pipeline.added]
        spelled += map(spell_added, range(len(added)))
        self.scores = np.concatenate(
            [scores, np.zeros(len(added)), [scores.min() - UNKNOWN_PENALTY]]
        )
        self._pieces = Ragged.from_bytes(spelled)
        self.trie = build_trie(to_symbols(self._pieces), self.scores)

        ids = np.concatenate([np.arange(len(scores)), added, [UNKNOWN]]).astype(np.int32)
        fallback = np.full(257, UNKNOWN, np.int32)
        fallback[list(vocabulary.byte_ids)] = list(vocabulary.byte_ids.values())
        if vocabulary.unk_id is not None:
            ids[vocabulary.unk_id], fallback[256] = UNKNOWN, vocabulary.unk_id
        self.path_to_ids = PathToIds(ids, self.trie.length, fallback)
        # A cut inside an atom leaves an unknown character, and so scores about this much lower.
        self._keeps_atoms = isinstance(self.pipeline.alphabet, Atoms)
        self.widest_gap = -self.scores[-1] / 2 if self._keeps_atoms else np.inf
        self._in_bytes = isinstance(self.pipeline.alphabet, Bytes)
        self._sentences = None
        if (
            isinstance(self.splitter, WordCutter)
            and vocabulary.unk_id is not None
            and not self._in_bytes
        ):
            self._sentences = SentenceEncoder(self.splitter, self.trie, self.path_to_ids)

    @cached_property
    def python_ids(self) -> Array:
        """Each id as a Python int. Lists that share these are quicker to make, and far smaller."""
        return np.arange(max(self.path_to_ids.ids.max() + 1, len(self.vocabulary))).astype(object)

    def as_list(self, ids: Array) -> list[int]:
        listed: list[int] = self.python_ids.take(ids).tolist()
        return listed

    @cached_property
    def locator(self) -> Locator:
        return Locator(self.vocabulary)

    @cached_property
    def sentence_sampler(self) -> SentenceSampler | None:
        if self._in_bytes or self.vocabulary.unk_id is None:
            return None
        return SentenceSampler(self.pipeline, self.trie, self.path_to_ids, self.scaled_scores)

    def scaled_scores(self, alpha: float) -> Array:
        """For paths weighed by P^alpha. No alpha may make a cut inside an atom likely."""
        scores: Array = alpha * self.scores
        if self._keeps_atoms:
            scores[-1] = max(alpha, 1) * self.scores[-1]
        return scores

    def symbols(self, words: Ragged) -> Ragged:
        """The splitter's words, in the vocabulary's alphabet."""
        return to_symbols(in_bytes(words) if self._in_bytes else words)

    def words(self, texts: Ragged) -> Words:
        split = self.splitter.split(texts)
        if len(split.words) < _FEW_WORDS:
            return Words(
                self.symbols(split.words), np.arange(len(split.words), dtype=np.uint32), split.rows
            )
        table = WordTable(len(split.words) // 3 + 1)
        order = table.add(split.words)
        return Words(self.symbols(table.words), order, split.rows)

    def spell(self, words: Ragged, path: Array, spans: Array = NO_SPANS) -> Ragged:
        ids = self.path_to_ids.spell(words, path, spans)
        if self.vocabulary.unk_id is None and UNKNOWN in ids.data:
            raise UnigramError("the text has a character that is no piece, and no unk_id is set")
        return ids

    def encode_one(self, text: bytes) -> list[int]:
        if self._sentences and len(text) <= MAX_SENTENCE:
            return self._sentences.encode(text)
        if len(text) <= _BACKEND_IS_QUICKER and self.vocabulary.unk_id is not None:
            return list(self.vocabulary.backend.encode(text.decode(), add_special_tokens=False).ids)
        return self.as_list(self.encode(Ragged.from_text(text), 1).data)

    def segment(self, symbols: Ragged) -> Ragged:
        """Each word's ids. The words are taken as already normalised."""
        return self.spell(symbols, best_path(symbols, self.trie))

    def encode(self, texts: Ragged, threads: int) -> Ragged:
        if isinstance(self.splitter, BackendSplitter) and self.vocabulary.unk_id is not None:
            return self._encode_by_backend(texts)
        splitter, cache = self._cached
        if not are_very_long(texts):
            return by_blocks(lambda rows: cache.encode(splitter.split(texts[rows])), texts, threads)
        split = splitter.split(texts)
        stretches = Split(split.words, merged(split.rows, np.arange(0, split.rows[-1], _STRETCH)))
        sizes = Ragged.from_offsets(texts.data, offsets_of(split.words.lengths)[stretches.rows])
        ids = by_blocks(lambda rows: cache.encode(stretches.part(rows)), sizes, threads)
        return Ragged.from_offsets(ids.data, ids.offsets[stretches.rows.searchsorted(split.rows)])

    def _encode_by_backend(self, texts: Ragged) -> Ragged:
        """Where it would have to cut the words anyway, it may as well finish the job."""
        strings = texts.to_strings()
        encodings = self.vocabulary.backend.encode_batch_fast(strings, add_special_tokens=False)
        return Ragged.from_lists([encoding.ids for encoding in encodings])

    @cached_property
    def _cached(self) -> tuple[Splitter, WordCache]:
        """The cut that gives the same ids with the least work, and a cache for what it cuts."""
        splitter, words = self.splitter, WordCache(lambda new: self.segment(self.symbols(new)))
        if isinstance(splitter, WordCutter) and not self._in_bytes:
            return splitter.with_cuts(self._uncrossed_pairs()), words
        if isinstance(splitter, StagedSplitter) and (coarse := splitter.in_chunks()):
            refine = splitter.refine

            def encode_chunks(chunks: Ragged) -> Ragged:
                return words.encode(refine(Split.of_words(chunks)))

            return coarse, WordCache(encode_chunks)
        return splitter, words

    def _uncrossed_pairs(self) -> Array:
        """Cuts that every path makes, such as before a comma. Shorter words recur more often.

        One side must be a piece, or the cut could part a run of unknown characters. Sums of scores
        must be exact, or it could change how a tie is rounded.
        """
        pieces, is_piece = self._pieces, np.zeros(256, np.bool_)
        if not (self.scores % SCORE_STEP).any():
            is_piece[pieces.data[pieces.starts[pieces.lengths == 1]]] = True
        if self.vocabulary.unk_id is not None:
            is_piece[list(self.vocabulary.pieces[self.vocabulary.unk_id].encode())] = False
        cuts: Array = is_piece[:, None] | is_piece
        inner = ranges(pieces.starts + 1, (pieces.lengths - 1).clip(min=0))
        cuts[pieces.data[inner - 1], pieces.data[inner]] = False
        return cuts


def are_very_long(texts: Ragged) -> bool:
    """Whether blocks must be made of words, since one text is far too much for a block."""
    return texts.size > 2 * _LARGEST_BLOCK * len(texts)


def by_blocks(encode: Callable[[slice], Ragged], texts: Ragged, threads: int) -> Ragged:
    size = texts.size + len(texts)
    count = threads * max(1, round(size / (threads * _LARGEST_BLOCK)))
    if count == 1 or len(texts) == 1 or size <= _SMALLEST_BLOCK:
        return encode(slice(None))
    blocks = list(texts.blocks(max(_SMALLEST_BLOCK, size // count + 1)))
    parts = thread_map(encode, blocks, threads)
    first = next(parts)
    joined = GrowingRows(first.data.dtype)
    joined.reserve(len(texts), size // 2)  # enough for nearly any text
    for part in itertools.chain([first], parts):
        joined.extend(part)
    return joined.rows


def _never_best(vocabulary: Vocabulary) -> list[int]:
    """Reserved pieces that lose to their own characters. Left in, sampling could draw them."""
    scores, ids = vocabulary.scores, vocabulary.ids
    return [
        number
        for number in vocabulary.reserved_ids
        if number < len(vocabulary.spec["model"]["vocab"])
        and scores[number] <= RESERVED_SCORE
        and all(character in ids for character in vocabulary.pieces[number])
        and sum(scores[ids[character]] for character in vocabulary.pieces[number]) > scores[number]
    ]
