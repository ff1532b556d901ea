"""The one call that encodes, for the model, the adapter, datasets and the command line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hf_unigram.base import arrow, frames
from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import WrongTypeError
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, ranges
from hf_unigram.runtime.encoder import Encoder
from hf_unigram.runtime.sampler import Sampler

Template = tuple[Sequence[int], Sequence[int]]  # the ids before and after a text
NO_TEMPLATE: Template = ((), ())


@dataclass(frozen=True)
class Truncation:
    """With `overflow`, what is cut off goes into further rows that overlap by `stride` ids."""

    max_length: int  # the template included
    from_left: bool = False
    overflow: bool = False
    stride: int = 0


@dataclass(frozen=True)
class Request:
    template: Template = NO_TEMPLATE
    sampler: Sampler | None = None
    threads: int = 1
    truncation: Truncation | None = None


@dataclass(slots=True)
class Encoded:
    ids: Ragged  # int32, end to end
    nulls: Array | None  # bool (rows,)
    origins: Array | None = None  # each row's text, if texts overflowed into several rows

    def to_arrow(self) -> Any:
        return arrow.to_lists(self.ids.data, self.ids.offsets, self.nulls)


def encode(encoder: Encoder, batch: Batch, request: Request, rows: Array | int = 0) -> Encoded:
    """Segment the texts, truncate them and apply the template.

    A seeded draw depends on its text's row number. `rows` holds those, or just the first.
    """
    if request.sampler is None:
        ids = encoder.encode(batch.texts, request.threads)
    else:
        numbers = rows if isinstance(rows, np.ndarray) else rows + np.arange(len(batch))
        ids = request.sampler.sample(encoder, batch.texts, numbers, request.threads)
    nulls, origins = batch.nulls, None
    if request.truncation is not None:
        ids, origins = _truncated(ids, request.truncation, sum(map(len, request.template)))
        nulls = nulls if nulls is None or origins is None else nulls[origins]
    return Encoded(ids.framed(*request.template), nulls, origins)


def _truncated(ids: Ragged, truncation: Truncation, framing: int) -> tuple[Ragged, Array | None]:
    room = truncation.max_length - framing
    if not truncation.overflow:
        lengths = ids.lengths.clip(max=room)
        starts = ids.ends - lengths if truncation.from_left else ids.starts
        return Ragged(ids.data, starts, starts + lengths).packed(), None
    step = room - truncation.stride
    counts = np.maximum(1, -(-(ids.lengths - truncation.stride) // step))
    origins = np.repeat(np.arange(len(ids)), counts)
    starts = ids.starts[origins] + step * ranges(np.zeros_like(counts), counts)
    return Ragged(ids.data, starts, np.minimum(starts + room, ids.ends[origins])).packed(), origins


def as_batch(texts: Any, first_row: int = 0) -> Batch:
    if frames.is_table(texts):
        texts = frames.obvious_column(texts)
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


def as_lists(encoder: Encoder, ids: Ragged) -> list[list[int]]:
    return Ragged.from_offsets(encoder.python_ids[ids.data], ids.offsets).to_lists()


def encode_batch(encoder: Encoder, texts: Any, request: Request, first_row: int = 0) -> Any:
    """Arrow for Arrow, and lists for any other collection."""
    encoded = encode(encoder, as_batch(texts, first_row), request, first_row)
    if arrow.is_arrow(texts):
        return encoded.to_arrow()
    return arrow.with_nulls(as_lists(encoder, encoded.ids), encoded.nulls)
