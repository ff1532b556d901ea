"""Texts to ids. Each block's distinct words are segmented once, which is the word cache."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hf_unigram.errors import UnigramError
from hf_unigram.lattice.jit import Array
from hf_unigram.lattice.ragged import Ragged, concatenate, offsets_of
from hf_unigram.lattice.sentence import MAX_SENTENCE, SentenceEncoder
from hf_unigram.lattice.spelling import UNKNOWN, Speller
from hf_unigram.lattice.symbols import Symbols, spell_added, to_symbols
from hf_unigram.lattice.table import WordTable
from hf_unigram.lattice.trie import build_trie
from hf_unigram.lattice.viterbi import best_path
from hf_unigram.lattice.words import WordCutter
from hf_unigram.presets import RESERVED_SCORE
from hf_unigram.runtime.splitters import choose_splitter
from hf_unigram.threads import thread_map
from hf_unigram.vocabulary import Vocabulary

UNKNOWN_PENALTY = 10.0  # below the lowest score, as in tokenizers and SentencePiece
_FEW_WORDS = 100  # too few to repay a table
_STOCK_IS_QUICKER = 512  # bytes, in a pipeline that takes us several calls
# A larger block finds more of its words cached; a smaller one needs less memory.
_SMALLEST_BLOCK, _LARGEST_BLOCK = 1 << 15, 1 << 22


@dataclass(slots=True)
class Tokens:
    """Rows of ids, end to end."""

    ids: Array  # int32
    offsets: Array  # int64 (rows + 1,)

    @property
    def rows(self) -> Ragged:
        return Ragged.from_offsets(self.ids, self.offsets)

    def truncated(self, size: int, from_left: bool) -> "Tokens":
        rows = self.rows
        lengths = rows.lengths.clip(max=size)
        starts = rows.ends - lengths if from_left else rows.starts
        return Tokens(*Ragged(rows.data, starts, starts + lengths).pack())

    def framed(self, before: list[int], after: list[int]) -> "Tokens":
        """Each row between `before` and `after`."""
        if not before and not after:
            return self
        starts, lengths = self.offsets[:-1], np.diff(self.offsets)
        head = np.full(len(starts), len(self.ids))
        tail = head + len(before)
        thirds = Ragged(
            np.concatenate([self.ids, np.array(before + after, np.int32)]),
            np.column_stack([head, starts, tail]).ravel(),
            np.column_stack([tail, starts + lengths, tail + len(after)]).ravel(),
        )
        ids, offsets = thirds.pack()
        return Tokens(ids, offsets[::3].copy())


@dataclass(slots=True)
class Words:
    distinct: Symbols
    order: Array  # uint32: the texts' words, as places in `distinct`
    rows: Array  # int64 (texts + 1,), into `order`


class Encoder:
    """Lattice pieces are the vocabulary's, then the added tokens, then the unknown character."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary
        self.splitter = choose_splitter(vocabulary)
        scores = np.array(
            vocabulary.stock_scores[: len(vocabulary.spec["model"]["vocab"])], np.float64
        )
        spelled = [piece.encode() for piece in vocabulary.pieces[: len(scores)]]
        for number in _never_best(vocabulary):
            spelled[number] = b""
        added = [token["id"] for token in vocabulary.added]
        spelled += map(spell_added, range(len(added)))
        self.scores = np.concatenate(
            [scores, np.zeros(len(added)), [scores.min() - UNKNOWN_PENALTY]]
        )
        self.trie = build_trie(to_symbols(Ragged.from_bytes(spelled)), self.scores)

        ids = np.concatenate([np.arange(len(scores)), added, [UNKNOWN]]).astype(np.int32)
        fallback = np.full(257, UNKNOWN, np.int32)
        fallback[list(vocabulary.byte_ids)] = list(vocabulary.byte_ids.values())
        if vocabulary.unk_id is not None:
            ids[vocabulary.unk_id], fallback[256] = UNKNOWN, vocabulary.unk_id
        self.speller = Speller(ids, self.trie.length, fallback)
        self._sentences = None
        if isinstance(self.splitter, WordCutter) and vocabulary.unk_id is not None:
            self._sentences = SentenceEncoder(self.splitter, self.trie, self.speller)

    @cached_property
    def python_ids(self) -> Array:
        """Each id as a Python int. Lists that share these are quicker to make, and far smaller."""
        return np.arange(max(self.speller.ids.max() + 1, len(self.vocabulary))).astype(object)

    def words(self, texts: Ragged) -> Words:
        split = self.splitter.split(texts)
        if len(split.words) < _FEW_WORDS:
            return Words(
                to_symbols(split.words), np.arange(len(split.words), dtype=np.uint32), split.rows
            )
        table = WordTable(len(split.words) // 3 + 1)
        order = table.add(split.words)
        return Words(to_symbols(table.words), order, split.rows)

    def spell(self, words: Symbols, path: Array) -> Ragged:
        ids = self.speller.spell(words, path)
        if self.vocabulary.unk_id is None and UNKNOWN in ids.data:
            raise UnigramError("the text has a character that is no piece, and no unk_id is set")
        return ids

    def encode_one(self, text: bytes) -> list[int]:
        if self._sentences and len(text) <= MAX_SENTENCE:
            return self._sentences.encode(text)
        if len(text) <= _STOCK_IS_QUICKER and self.vocabulary.unk_id is not None:
            return list(self.vocabulary.stock.encode(text.decode(), add_special_tokens=False).ids)
        return list(self._encode_block(Ragged.from_text(text)).ids.tolist())

    def encode_words(self, words: Ragged) -> Ragged:
        """Each word's ids. The words are taken as already normalised."""
        symbols = to_symbols(words)
        return self.spell(symbols, best_path(symbols, self.trie))

    def encode(self, texts: Ragged, threads: int) -> Tokens:
        return by_blocks(lambda rows: self._encode_block(texts[rows]), texts, threads)

    def _encode_block(self, texts: Ragged) -> Tokens:
        words = self.words(texts)
        cached = self.spell(words.distinct, best_path(words.distinct, self.trie))
        ids, offsets = cached[words.order].pack()
        return Tokens(ids, offsets[words.rows])


def by_blocks(encode: Callable[[slice], Tokens], texts: Ragged, threads: int) -> Tokens:
    if len(texts) == 1 or len(texts.data) <= _SMALLEST_BLOCK:
        return encode(slice(None))
    size = int(texts.lengths.sum()) + len(texts)
    rounds = size // (threads * _LARGEST_BLOCK) + 1
    blocks = list(texts.blocks(max(_SMALLEST_BLOCK, size // (threads * rounds) + 1)))
    if len(blocks) == 1:
        return encode(blocks[0])
    parts = list(thread_map(encode, blocks, threads))
    joined = concatenate([part.rows for part in parts])
    return Tokens(joined.data, offsets_of(joined.lengths))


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
