"""Pairs of bytes between which a pre-tokenizer always cuts, whatever lies around them.

Text can be cut there quickly, and the pre-tokenizer then runs once for each distinct chunk.
"""

import string
from collections.abc import Sequence

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.text import patterns
from hf_unigram.text.steps import CuttingStep, Pattern, Runs, Spaces

_LAST_WHITESPACE = 0x3000


def sure_cuts(cuts: Sequence[CuttingStep]) -> Array | None:
    """bool (256, 256), or None if we know of none or a step needs the whole text."""
    if not cuts or any(isinstance(cut, Spaces) and cut.scheme == "first" for cut in cuts):
        return None
    match cuts[0]:
        case Pattern(regex, keeps_matches=True, keeps_gaps=True) if patterns.is_named(regex):
            return _before_spaces() | _after_letters_and_digits()
        case Runs(drops_spaces=True):
            return _before_spaces()
    return None


def _before_spaces() -> Array:
    """Unless the byte before may be the last of any whitespace character."""
    pairs, characters = np.zeros((256, 256), np.bool_), map(chr, range(_LAST_WHITESPACE + 1))
    pairs[:, ord(" ")] = True
    pairs[[character.encode()[-1] for character in filter(str.isspace, characters)]] = False
    return pairs


def _after_letters_and_digits() -> Array:
    """Before any ASCII mark but the apostrophe, with which a contraction goes on."""
    before, after = np.zeros((2, 256), np.bool_)
    before[list((string.ascii_letters + string.digits).encode())] = True
    after[list((string.punctuation.replace("'", "") + string.whitespace).encode())] = True
    pairs: Array = before[:, None] & after
    return pairs
