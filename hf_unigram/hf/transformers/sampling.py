"""The adapter's sampling settings, and the row numbers that its draws depend on."""

import dataclasses
import os
import secrets
from typing import Any

import numpy as np

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of, ranges
from hf_unigram.base.table import hash_words
from hf_unigram.runtime.sampler import Sampler


@dataclasses.dataclass
class Sampling:
    """A tokenizer's sampling settings, or those of one call.

    A seeded draw depends on the example and on its row number, if the caller gives that. It must
    not depend on earlier calls, since those differ with the batch size and the number of processes.
    """

    sampler: Sampler
    row_numbers: Any = None

    def __getstate__(self) -> dict[str, Any]:
        # datasets caches by the pickle, and unseeded draws must not come from its cache.
        return vars(self) | {"_salt": os.urandom(8) if self.sampler.seed is None else None}

    def for_call(self, row_numbers: Any) -> "Sampling":
        """Always seeded, so that the same draws can be made again for offsets."""
        if self.sampler.seed is None:
            return Sampling(dataclasses.replace(self.sampler, seed=secrets.randbits(64)))
        return Sampling(self.sampler, np.array(0 if row_numbers is None else row_numbers))

    def text_numbers(self, texts: Ragged, bounds: Array) -> Array:
        """A number for each text, where example i is `texts[bounds[i]:bounds[i + 1]]`.

        A word, or one side of a pair, is drawn anew in each example and at each place in it.
        """
        sizes = np.diff(bounds)
        numbers = self._example_numbers(len(sizes))
        if (sizes == 1).all():
            return numbers
        sums = offsets_of(hash_words(texts, 0).view(np.int64)).view(np.uint64)
        context = np.where(sizes > 1, np.diff(sums[bounds]), np.uint64(0))
        places = ranges(np.zeros_like(sizes), sizes).astype(np.uint64)
        mixed: Array = np.repeat(numbers + context, sizes) + (places << np.uint64(40))
        return mixed

    def _example_numbers(self, examples: int) -> Array:
        given = np.arange(examples) if self.row_numbers is None else self.row_numbers
        if given.dtype.kind not in "iu" or given.shape not in [(), (examples,)]:
            raise UnigramError(f"row_numbers must hold a whole number for each of {examples} texts")
        return np.broadcast_to(given, examples).astype(np.uint64)
