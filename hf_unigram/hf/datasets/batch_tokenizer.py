"""The picklable function that turns a batch of rows into the same rows with `input_ids`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from hf_unigram.base import arrow
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import Strings, ThreadOptions, check_number, option
from hf_unigram.base.version import __version__
from hf_unigram.formats.loading import load
from hf_unigram.hf.datasets import columns
from hf_unigram.hf.datasets.chat.encoder import ChatEncoder
from hf_unigram.hf.datasets.columns import ASSISTANT_MASKS, DRAWS, IDS, TOOLS
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import (
    NO_TEMPLATE,
    Encoded,
    Request,
    Template,
    Truncation,
    as_batch,
    encode,
)
from hf_unigram.runtime.sampler import Sampler
from hf_unigram.runtime.spelled_tokens import for_choice


@dataclass
class BatchTokenizer:
    """The picklable function behind `tokenize_dataset`, for your own `map`, or for Spark.

    A column of conversations goes through the chat template, with the column `tools` if there is
    one.

    Args:
        model: A tokenizer, or anything that `load` opens.
        column: The column that holds the texts or the conversations.

    Raises:
        UnigramError: If the tokenizer cannot be opened, or an option is invalid.
    """

    model: Any
    column: str = "text"
    _: KW_ONLY
    add_special_tokens: bool = option(True, "Put each text's ids inside the tokenizer's template.")
    max_length: int | None = option(None, "Truncate to so many ids, special tokens included.")
    return_overflowing_tokens: bool = option(
        False, "Put what is truncated into further rows, which repeat the other columns."
    )
    stride: int = option(0, "The number of ids by which those further rows overlap.")
    return_attention_mask: bool = option(False, "Add the column attention_mask.")
    return_assistant_masks: bool = option(True, "For conversations, add assistant_masks.")
    split_special_tokens: bool | None = option(
        None,
        "Whether a text that spells a special token is plain text. By default it is in messages, "
        "and elsewhere as the tokenizer is set.",
    )
    alpha: float | None = option(None, "Sample, with probability proportional to P^alpha.")
    nbest_size: int | None = option(None, "Sample from the N best only.")
    seed: int | None = option(None, "Make a draw depend only on the text and its row number.")
    remove_columns: Strings = option((), "A column to leave out of the result.")
    threads: int | None = option(None, "Threads to use; by default, one for each core.")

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
        if self.split_special_tokens not in (None, True, False):
            raise UnigramError("split_special_tokens must be True or False")
        if self.max_length is None and (self.return_overflowing_tokens or self.stride):
            raise UnigramError("overflow and stride apply to truncation; give max_length too")
        self._request(self._template)  # checks max_length and stride

    def __getstate__(self) -> dict[str, Any]:
        # datasets caches by the pickle. It must miss after an upgrade, and for unseeded draws.
        state = {k: v for k, v in vars(self).items() if k not in ("_text_model", "_chat")}
        return state | {"_salt": os.urandom(8) if self.unseeded else __version__}

    @property
    def unseeded(self) -> bool:
        return self.alpha is not None and self.seed is None

    @property
    def dropped_columns(self) -> set[str]:
        """Older masks go with the older ids."""
        return {IDS, "attention_mask", ASSISTANT_MASKS, DRAWS, *self.remove_columns}

    def __call__(self, batch: Any, row_numbers: Sequence[int] | None = None) -> Any:
        """Tokenize one batch of rows.

        Args:
            batch: An Arrow table or record batch, a pandas frame, or a dict of columns.
            row_numbers: The rows' places in the dataset, so that equal texts get their own seeded
                draws.

        Returns:
            The same kind of batch, with `input_ids` added. A null text gets null ids.

        Raises:
            UnigramError: If the column is missing, or a row is neither text nor a conversation.
        """
        if arrow.is_instance(batch, "pandas", "DataFrame"):
            return self(pa.Table.from_pandas(batch, preserve_index=False), row_numbers).to_pandas()
        return self.add_ids(batch, batch, row_numbers)

    def add_ids(self, batch: Any, source: Any, row_numbers: Sequence[int] | None) -> Any:
        """`batch` with the ids of `source`, which is the same rows, perhaps transformed."""
        added, origins = self._tokenize(source, row_numbers)
        dropped = self.dropped_columns
        kept = {name: batch[name] for name in columns.names(batch) if name not in dropped}
        if not isinstance(batch, Mapping):
            if origins is not None:
                kept = {name: values.take(origins) for name, values in kept.items()}
            return type(batch).from_pydict(kept | added)
        if origins is not None:
            kept = {
                name: [values[row] for row in origins.tolist()] for name, values in kept.items()
            }
        return kept | {name: arrow.lists_to_python(values) for name, values in added.items()}

    def _tokenize(self, batch: Any, row_numbers: Any) -> tuple[dict[str, Any], Array | None]:
        """The new columns and, if rows overflowed, the input row of each output row."""
        name, is_chat = columns.find(batch, self.column)
        present, size = columns.names(batch), len(batch[name])
        rows = range(size) if row_numbers is None else row_numbers
        is_numbered = row_numbers is not None and self._sampler is not None
        draws = np.asarray(row_numbers) if is_numbered else np.zeros(size)
        if DRAWS in present:
            draws = np.asarray(batch[DRAWS])
        if is_chat:
            tools = columns.as_python(batch, TOOLS) if TOOLS in present else [None] * size
            request = self._request(self._chat_frame())
            encoded, masks = self._chat.encode(
                columns.as_python(batch, name), tools, request, rows, draws
            )
        else:
            encoded, masks = self._encode_texts(as_batch(batch[name]), rows, draws), None
        added, ids = {IDS: encoded.to_arrow()}, encoded.ids
        if self.return_attention_mask:
            ones = np.ones(len(ids.data), np.int8)
            added["attention_mask"] = arrow.to_lists(ones, ids.offsets, encoded.nulls)
        if masks is not None:
            added[ASSISTANT_MASKS] = arrow.to_lists(masks.data, ids.offsets, encoded.nulls)
        return added, encoded.origins

    def _encode_texts(self, texts: arrow.Batch, rows: Sequence[int], draws: Array) -> Encoded:
        return encode(self._text_model.encoder, texts, self._request(self._template), draws)

    def _chat_frame(self) -> Template:
        """The ids around a conversation. A chat template writes its own."""
        return NO_TEMPLATE

    def _request(self, template: Template) -> Request:
        truncation = None
        if self.max_length is not None:
            framing = sum(map(len, template))
            check_number("max_length", self.max_length, framing + 1, 1 << 62)
            check_number("stride", self.stride, 0, self.max_length - framing - 1)
            truncation = Truncation(
                self.max_length, self._from_left, self.return_overflowing_tokens, self.stride
            )
        threads = ThreadOptions(threads=self.threads).workers
        return Request(template, self._sampler, threads, truncation)

    @cached_property
    def _text_model(self) -> Bundle:
        model: Bundle = self.model
        split = self.split_special_tokens
        return model if split is None else for_choice(model, split)

    @cached_property
    def _chat(self) -> ChatEncoder:
        as_text = self.split_special_tokens is None or self.split_special_tokens
        return ChatEncoder(self.model, masks=self.return_assistant_masks, content_is_text=as_text)
