"""Encoding a collection of texts into the same kind of collection: lists, or Arrow."""

from typing import Any

import numpy as np

from hf_unigram import arrow
from hf_unigram.arrow import Batch
from hf_unigram.errors import WrongTypeError
from hf_unigram.lattice.jit import Array
from hf_unigram.lattice.ragged import Ragged
from hf_unigram.runtime.encoder import Encoder, Tokens
from hf_unigram.runtime.sampler import Sampler


def as_batch(texts: Any, first_row: int = 0) -> Batch:
    if isinstance(texts, str | bytes) or not hasattr(texts, "__iter__"):
        raise WrongTypeError(
            f"expected a list or an Arrow array of texts, not {type(texts).__name__}"
        )
    if arrow.is_arrow(texts):
        batch = arrow.from_arrow(texts, first_row)
    else:  # slicing reads a datasets Column at once, where iterating goes row by row
        is_column = arrow.is_instance(texts, "datasets", "Column")
        batch = arrow.from_strings(list(texts[:] if is_column else texts), first_row)
    batch.check_sizes(first_row)
    return batch


def tokens_of(
    encoder: Encoder, texts: Ragged, threads: int, sampler: Sampler | None, row_numbers: Array
) -> Tokens:
    if sampler is None:
        return encoder.encode(texts, threads)
    return sampler.sample(encoder, texts, row_numbers, threads)


def as_lists(encoder: Encoder, tokens: Tokens) -> list[list[int]]:
    return Ragged.from_offsets(encoder.python_ids[tokens.ids], tokens.offsets).to_lists()


def encode_batch(
    encoder: Encoder,
    texts: Any,
    add_special_tokens: bool,
    threads: int,
    sampler: Sampler | None = None,
    first_row: int = 0,
) -> Any:
    batch = as_batch(texts, first_row)
    tokens = tokens_of(encoder, batch.texts, threads, sampler, first_row + np.arange(len(batch)))
    if add_special_tokens:
        tokens = tokens.framed(*encoder.vocabulary.template)
    if arrow.is_arrow(texts):
        return arrow.to_lists(tokens.ids, tokens.offsets, batch.nulls)
    return arrow.with_nulls(as_lists(encoder, tokens), batch.nulls)
