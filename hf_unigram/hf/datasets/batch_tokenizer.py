"""The picklable function that turns a batch of rows into the same rows with `input_ids`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.base.columns import choose_arrow_column, choose_column
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import ThreadOptions, check_number
from hf_unigram.base.version import __version__
from hf_unigram.formats.loading import load
from hf_unigram.runtime.encoding import NO_TEMPLATE, Request, Truncation, as_batch, encode
from hf_unigram.runtime.sampler import Sampler


@dataclass
class BatchTokenizer:
    """For `datasets.map(batched=True)`, `with_transform`, Ray Data or Spark.

    It takes an Arrow table or record batch, a pandas frame or a dict of columns, and returns the
    same kind. A null text gets null ids.

    `max_length` truncates, special tokens included. With `return_overflowing_tokens` the rest
    goes into further rows that overlap by `stride` ids and repeat the other columns.

    `alpha` turns sampling on. With a `seed`, a draw depends on the text and on its row number,
    if those are passed too.
    """

    model: Any
    column: str = "text"
    _: KW_ONLY
    add_special_tokens: bool = True
    max_length: int | None = None
    return_overflowing_tokens: bool = False
    stride: int = 0
    return_attention_mask: bool = False
    alpha: float | None = None
    nbest_size: int | None = None
    seed: int | None = None
    remove_columns: Sequence[str] = ()
    threads: int | None = None

    def __post_init__(self) -> None:
        sampling = getattr(self.model, "sp_model_kwargs", None)
        if sampling and sampling.get("enable_sampling") and self.alpha is None:
            self.alpha, self.nbest_size, self.seed = map(
                sampling.get, ("alpha", "nbest_size", "seed")
            )
        self.model = load(self.model)
        self._from_left = self.model.config.get("truncation_side") == "left"
        if self._from_left and self.return_overflowing_tokens:
            raise UnigramError(
                "overflow rows are made on the right only; set truncation_side to right"
            )
        if isinstance(self.remove_columns, str):
            self.remove_columns = [self.remove_columns]
        ThreadOptions(threads=self.threads)
        self._template = self.model.vocabulary.template if self.add_special_tokens else NO_TEMPLATE
        self._sampler = Sampler.if_asked(self.alpha, self.nbest_size, self.seed)
        self._truncation = None
        if self.max_length is not None:
            framing = sum(map(len, self._template))
            check_number("max_length", self.max_length, framing + 1, 1 << 62)
            check_number("stride", self.stride, 0, self.max_length - framing - 1)
            self._truncation = Truncation(
                self.max_length, self._from_left, self.return_overflowing_tokens, self.stride
            )
        elif self.return_overflowing_tokens or self.stride:
            raise UnigramError("overflow and stride apply to truncation; give max_length too")

    def __getstate__(self) -> dict[str, Any]:
        # datasets caches by the pickle. It must miss after an upgrade, and for unseeded draws.
        unseeded = self._sampler is not None and self.seed is None
        return vars(self) | {"_salt": os.urandom(8) if unseeded else __version__}

    @property
    def dropped_columns(self) -> set[str]:
        """An older mask goes with the older ids."""
        return {"input_ids", "attention_mask", *self.remove_columns}

    def __call__(self, batch: Any, row_numbers: Sequence[int] | None = None) -> Any:
        if isinstance(batch, Mapping):
            return self._on_columns(batch, row_numbers)
        if arrow.is_instance(batch, "pandas", "DataFrame"):
            return self(pa.Table.from_pandas(batch, preserve_index=False), row_numbers).to_pandas()
        added, origins = self._tokenize(
            batch[choose_arrow_column(batch.schema, self.column)], row_numbers
        )
        dropped = self.dropped_columns
        batch = batch.select([name for name in batch.schema.names if name not in dropped])
        columns = dict(zip(batch.schema.names, batch.columns, strict=True))
        if origins is not None:
            columns = {name: values.take(origins) for name, values in columns.items()}
        return type(batch).from_pydict(columns | added)

    def _on_columns(self, batch: Mapping[str, Any], row_numbers: Any) -> dict[str, Any]:
        column = choose_column(dict.fromkeys(batch, True), self.column)
        added, origins = self._tokenize(batch[column], row_numbers)
        kept = {name: batch[name] for name in batch if name not in self.dropped_columns}
        if origins is not None:
            kept = {
                name: [values[row] for row in origins.tolist()] for name, values in kept.items()
            }
        return kept | {name: arrow.lists_to_python(values) for name, values in added.items()}

    def _tokenize(self, texts: Any, row_numbers: Any) -> tuple[dict[str, Any], Array | None]:
        """The new columns and, if rows overflowed, the input row of each output row."""
        batch, threads = as_batch(texts), ThreadOptions(threads=self.threads).workers
        numbers = np.zeros(len(batch)) if row_numbers is None else np.asarray(row_numbers)
        request = Request(self._template, self._sampler, threads, self._truncation)
        encoded = encode(self.model.encoder, batch, request, numbers)
        added, ids = {"input_ids": encoded.to_arrow()}, encoded.ids
        if self.return_attention_mask:
            ones = np.ones(len(ids.data), np.int8)
            added["attention_mask"] = arrow.to_lists(ones, ids.offsets, encoded.nulls)
        return added, encoded.origins
