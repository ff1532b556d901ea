"""Finding the pieces that earn no place in a vocabulary, and the text that it fails to hold."""

from collections import Counter
from itertools import takewhile

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.evaluation.report import RARE, Audit
from hf_unigram.evaluation.runners import Runner

_MOST_FAILURES = 20
_BEFORE, _AFTER = 30, 50  # characters quoted around the first change


class Auditor:
    """Gathers one tokenizer's audit, a batch of texts at a time."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._uses = np.zeros(runner.vocab_size, np.int64)
        self._documents = np.zeros(runner.vocab_size, np.int64)
        self._stand_ins = runner.unknown_ids.union(runner.byte_ids)
        self._characters: Counter[str] = Counter()
        self._failures: dict[str, str] = {}

    def count_pieces(self, tokens: Ragged) -> None:
        """Each row is a document."""
        last_seen = np.full(len(self._uses), -1, np.int64)
        _count_pieces(tokens.data, tokens.offsets, last_seen, self._uses, self._documents)

    def note_losses(self, texts: Ragged, tokens: Ragged, changed: list[tuple[str, str]]) -> None:
        """Keep examples of changed texts, and count the characters that were no piece."""
        for text, back in changed:
            if len(self._failures) < _MOST_FAILURES:
                change = sum(takewhile(bool, map(str.__eq__, text, back)))
                quoted = slice(max(0, change - _BEFORE), change + _AFTER)
                self._failures[text[quoted]] = back[quoted]
        self._characters.update(self._runner.covered(texts, tokens, self._stand_ins))

    def result(self) -> Audit:
        pieces, uses = self._runner.learned, self._uses.tolist()
        documents = self._documents.tolist()
        unused = {n: piece for n, piece in pieces.items() if not uses[n]}
        used = [n for n in self._uses.argsort(kind="stable").tolist() if uses[n] and n in pieces]
        unknown, as_bytes = self._characters_by_fate()
        return Audit(
            unused=list(unused.values()),
            rare={pieces[n]: uses[n] for n in used if uses[n] < RARE},
            one_document={pieces[n]: uses[n] for n in used[::-1] if documents[n] == 1 < uses[n]},
            never_chosen=self._runner.never_chosen(unused),
            unknown_characters=unknown,
            byte_characters=as_bytes,
            round_trip_failures=list(self._failures.items()),
        )

    def _characters_by_fate(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each is tried alone, since an unknown token may cover known characters beside it."""
        counted = self._characters.most_common()
        alone = Ragged.from_strings([character for character, _ in counted])
        rows = self._runner.encode(alone).to_lists()
        unknown, as_bytes = {}, {}
        for (character, count), ids in zip(counted, rows, strict=True):
            if self._runner.unk_id in ids:
                unknown[character] = count
            elif self._stand_ins.intersection(ids):
                as_bytes[character] = count
        return unknown, as_bytes


@kernel
def _count_pieces(
    ids: Array, offsets: Array, last_seen: Array, uses: Array, documents: Array
) -> None:
    for document in range(len(offsets) - 1):
        for piece in ids[offsets[document] : offsets[document + 1]]:
            uses[piece] += 1
            documents[piece] += last_seen[piece] != document
            last_seen[piece] = document
