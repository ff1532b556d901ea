"""The loss of pieces that repeat one character, such as indentation or a row of dashes.

Such a piece can slide along a longer run, so no one of its edges matters and the E step's loss
misses nearly all of its worth. Its uses times its gain over its own best split does not.
"""

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.training.candidates import Candidates


def repeated_characters(candidates: Candidates) -> Array:
    """For each piece, the one character that it is made of, or 0."""
    first, length = candidates.codes[candidates.places], candidates.length
    characters = np.zeros_like(first)
    alike, offset = np.arange(len(first)), 1
    while len(alike):
        whole = length[alike] == offset
        characters[alike[whole]] = first[alike[whole]]
        alike = alike[~whole]
        alike = alike[candidates.codes[candidates.places[alike] + offset] == first[alike]]
        offset += 1
    return characters


def are_periodic(phrases: Ragged) -> Array:
    """Which rows of segments are two or more turns of a cycle, as `, 0, 0` is. They slide too."""
    lengths, periodic = phrases.lengths, np.zeros(len(phrases), np.bool_)
    for period in range(1, int(lengths.max(initial=0)) // 2 + 1):
        alike, offset = np.flatnonzero(lengths >= 2 * period), period
        while len(alike):
            places = phrases.starts[alike] + offset
            alike, offset = alike[phrases.data[places] == phrases.data[places - period]], offset + 1
            periodic[alike[lengths[alike] == offset]] = True
            alike = alike[lengths[alike] > offset]
    return periodic


def gains(characters: Array, length: Array, scores: Array) -> Array:
    """How much each run scores above its best split into shorter ones; 0 for other pieces."""
    runs = np.flatnonzero(characters)
    _, rows = np.unique(characters[runs], return_inverse=True)
    best = np.full((rows.max(initial=0) + 1, length[runs].max(initial=1) + 1), -np.inf)
    best[rows, length[runs]] = scores[runs]
    gain = np.zeros_like(best)
    for size in range(2, best.shape[1]):
        split = (best[:, 1:size] + best[:, size - 1 : 0 : -1]).max(axis=1)
        best[:, size] = np.maximum(best[:, size], split)
        gain[:, size] = best[:, size] - split
    result = np.zeros(len(characters))
    result[runs] = gain[rows, length[runs]]
    return result
