"""Which ids of a conversation the assistant generates: those that overlap one of its parts."""

from collections.abc import Sequence

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Request, as_batch, encode


class Masker:
    """Where a row's pieces spell its text, their lengths say where each one is.

    That is checked for each row. For the others, such as those that a normaliser has changed,
    tokenizers works the offsets out.
    """

    def __init__(self, model: Bundle) -> None:
        self._vocabulary = vocabulary = model.vocabulary
        spellings = [piece.replace(vocabulary.space, " ").encode() for piece in vocabulary.pieces]
        for byte, number in vocabulary.byte_ids.items():
            spellings[number] = bytes([byte])
        self._spellings = Ragged.from_bytes(spellings)
        self._is_added = np.zeros(len(vocabulary), bool)
        self._is_added[[token["id"] for token in vocabulary.added]] = True
        probe = encode(model.encoder, as_batch(["a"]), Request()).ids.data
        self._adds_prefix = self._spellings[probe].pack()[0].tobytes() == b" a"

    def masks(self, ids: Ragged, texts: Ragged, parts: Ragged, counts: Array) -> Array:
        """An int8 for each id. Text i is the next `counts[i]` of `parts`, in the same buffer."""
        spelled, bounds = self._spelled(ids)
        rows = Ragged.from_offsets(spelled, bounds[ids.offsets])
        exact = np.array(list(map(bytes.__eq__, rows.to_bytes(), texts.to_bytes())), bool)
        owners = np.repeat(np.arange(len(ids)), counts)
        generated = (ranges(np.zeros_like(counts), counts) % 2 == 1) & exact[owners]
        shifts = (rows.starts - texts.starts)[owners[generated]]
        spans = parts[generated]
        # A prefix space that stands alone goes with the character after it.
        ends = np.maximum(bounds[1:], bounds[:-1] + 1)
        masks = _overlapping(bounds[:-1], ends, spans.starts + shifts, spans.ends + shifts)

        firsts = offsets_of(counts)
        others = np.flatnonzero(~exact & (counts > 1)).tolist()
        strings = [parts[firsts[row] : firsts[row + 1]].to_bytes() for row in others]
        located = (
            self._vocabulary.backend.encode_batch(
                [b"".join(row).decode() for row in strings], add_special_tokens=False
            )
            if others
            else []
        )
        for row, row_parts, best in zip(others, strings, located, strict=True):
            places = slice(ids.starts[row], ids.ends[row])
            masks[places] = self._by_offsets(ids.data[places], row_parts, best.ids, best.offsets)
        return masks

    def _spelled(self, ids: Ragged) -> tuple[Array, Array]:
        """The ids' bytes end to end, and their offsets, without the spaces that were added."""
        tokens = self._spellings[ids.data]
        if self._adds_prefix:
            added = self._is_added[ids.data]
            opens_text = np.append(True, added)
            opens_text[ids.starts] = True
            tokens.starts += opens_text[:-1] & ~added
        return tokens.pack()

    def _by_offsets(
        self, ids: Array, parts: list[bytes], best: list[int], offsets: Sequence[tuple[int, int]]
    ) -> Array:
        """`offsets` are those of the `best` ids, in characters. `ids` may be another draw."""
        cuts = np.cumsum([len(part.decode()) for part in parts[:-1]])
        starts, ends = np.array(offsets, np.int64).reshape(-1, 2).T
        chosen = _overlapping(starts, ends, cuts[::2], cuts[1::2]).astype(bool)
        theirs, ours = (
            offsets_of(self._spellings[np.asarray(row, np.int64)].lengths) for row in (best, ids)
        )
        return _overlapping(ours[:-1], ours[1:], theirs[:-1][chosen], theirs[1:][chosen])


def _overlapping(starts: Array, ends: Array, span_starts: Array, span_ends: Array) -> Array:
    """1 for each token that overlaps a span. The tokens are in order."""
    firsts = np.searchsorted(ends, span_starts, "right")
    stops = np.searchsorted(starts, span_ends, "left")
    masks = np.zeros(len(starts), np.int8)
    masks[ranges(firsts, (stops - firsts).clip(min=0))] = 1
    return masks
