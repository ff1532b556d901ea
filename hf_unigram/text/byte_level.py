"""Spelling words as ByteLevel does, with a character for each byte."""

import numpy as np

from hf_unigram.base.ragged import Ragged
from hf_unigram.text.alphabet import BYTE_CHARACTERS
from hf_unigram.text.words import is_added

# Each byte's character; and then each byte itself, for added tokens.
_SPELLINGS = Ragged.from_bytes(
    [*map(str.encode, BYTE_CHARACTERS), *(bytes([n]) for n in range(256))]
)


def in_bytes(words: Ragged) -> Ragged:
    data, offsets = words.pack()
    spelled, ends = _SPELLINGS[data + np.repeat(256 * is_added(words), words.lengths)].pack()
    return Ragged.from_offsets(spelled, ends[offsets])
