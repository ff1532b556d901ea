"""Tokenizing a whole dataset without leaving Arrow."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import datasets
import pyarrow as pa

from hf_unigram.base.errors import UnigramError, WrongTypeError
from hf_unigram.base.inputs import TokenizerSource
from hf_unigram.base.keywords import BatchKeywords
from hf_unigram.base.options import check_names, check_number
from hf_unigram.base.threads import available_cores
from hf_unigram.base.version import __version__
from hf_unigram.hf.datasets import columns, internals
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
from hf_unigram.hf.datasets.columns import ASSISTANT_MASKS, IDS, TOOLS
from hf_unigram.hf.datasets.documents import DocumentTokenizer
from hf_unigram.hf.datasets.each_read import sampled_when_read, transform_of
from hf_unigram.hf.datasets.packing import Packer, Packing

_BATCH_BYTES = 8 << 20
_STREAMED_ROWS = 1_000
_IDS, _MASK = datasets.List(datasets.Value("int32")), datasets.List(datasets.Value("int8"))


def tokenize_dataset(
    dataset: Any,
    model: TokenizerSource,
    column: str = "text",
    *,
    block_size: int | None = None,
    whole_documents: bool = False,
    return_position_ids: bool = False,
    each_epoch: bool = False,
    num_proc: int | None = None,
    batch_size: int | None = None,
    **options: Unpack[BatchKeywords],
) -> Any:
    """Add `input_ids` to a dataset, or pack it into blocks of ids.

    Args:
        dataset: A `Dataset`, an `IterableDataset`, or a dict of either.
        model: A tokenizer, or anything that `load` opens.
        column: The column that holds the texts or the conversations.
        block_size: Join all rows, each ending in the EOS token, and cut them into blocks of so many
            ids. Only the last, short block is dropped.
        whole_documents: When packing, cut a row only if it is longer than a block. Blocks may then
            be short.
        return_position_ids: When packing, add the `position_ids`, `labels` and `seq_lengths` of
            padding-free training.
        each_epoch: With `alpha`, sample a row anew whenever it is read; `input_ids` then takes the
            text's place. A seeded stream draws anew after each `set_epoch`.
        num_proc: The number of processes. It never changes the result.
        batch_size: The number of rows to encode at once. It never changes the result.

    Returns:
        A dataset of the same kind.

    Raises:
        UnigramError: If the column is missing or holds no text, or an option is invalid. When
            packing, a text that spells a special token is an error too, until
            `split_special_tokens` says what is meant.
    """
    sizes = {"block_size": block_size, "num_proc": num_proc, "batch_size": batch_size}
    for name, value in sizes.items():
        if value is not None:
            check_number(name, value, 1, 1 << 31)
    known = [field.name for field in dataclasses.fields(BatchTokenizer) if field.kw_only]
    check_names(options, [*known, *sizes, "whole_documents", "return_position_ids", "each_epoch"])
    if num_proc:
        options.setdefault("threads", max(1, available_cores() // num_proc))
    if block_size is None:
        if whole_documents or return_position_ids:
            raise UnigramError(
                "whole_documents and return_position_ids apply to packing; give block_size too"
            )
        packing, tokenizer = None, BatchTokenizer(model, column, **options)
    else:
        attention = options.pop("return_attention_mask", False)
        packing = Packing(block_size, whole_documents, return_position_ids, attention)
        tokenizer = DocumentTokenizer(model, column, whole_documents, **options)
    if each_epoch and tokenizer.alpha is None:
        raise UnigramError("each_epoch applies to sampling; give alpha too")
    job = _Job(tokenizer, packing, each_epoch, num_proc, batch_size)
    if isinstance(dataset, datasets.DatasetDict | datasets.IterableDatasetDict):
        return type(dataset)({name: job.run(split) for name, split in dataset.items()})
    return job.run(dataset)


@dataclasses.dataclass
class _Job:
    tokenizer: BatchTokenizer
    packing: Packing | None
    each_epoch: bool
    num_proc: int | None
    batch_size: int | None

    def run(self, split: Any) -> Any:
        if not isinstance(split, datasets.Dataset | datasets.IterableDataset):
            raise WrongTypeError(
                f"expected a dataset, not {type(split).__name__}; see encode_batch"
            )
        is_stream, tokenizer = isinstance(split, datasets.IterableDataset), self.tokenizer
        if split.features is None:
            return self._on_stream(split, tokenizer, None)
        transformed = not is_stream and transform_of(split) is not None
        sample = (
            split[:1] if transformed else pa.Table.from_batches([], split.features.arrow_schema)
        )
        name, is_chat = columns.find(sample, tokenizer.column)
        for unknown in sorted(set(tokenizer.remove_columns) - set(split.features)):
            raise UnigramError(f"there is no column {unknown!r}; drop it from remove_columns")
        if self.each_epoch and not is_stream:
            return sampled_when_read(split, tokenizer, name, is_chat, self.packing is not None)
        if self.packing:
            if not transformed:
                split = split.select_columns([c for c in split.features if c in (name, TOOLS)])
            tokenizer = dataclasses.replace(tokenizer, remove_columns=list(split.features))
        on_split = self._on_stream if is_stream else self._on_dataset
        return on_split(split, tokenizer, _features(split, tokenizer, is_chat))

    def _on_stream(self, stream: Any, tokenizer: BatchTokenizer, features: Any) -> Any:
        rows, in_arrow = self.batch_size or _STREAMED_ROWS, internals.yields_arrow(stream)
        source = internals.resumable(stream) if self.packing else stream
        if tokenizer.alpha is not None:
            seeded = not tokenizer.unseeded
            source = internals.with_draws(source, seeded=seeded, each_epoch=self.each_epoch)
            # Without a seed, chance comes from the rows' numbers, which a state_dict saves.
            tokenizer = dataclasses.replace(tokenizer, seed=tokenizer.seed or 0)
        ids = source.with_format("arrow" if in_arrow else None).map(
            tokenizer,
            batched=True,
            batch_size=rows,
            with_indices=True,
            features=features,
            # Python rows keep a column that the function leaves out.
            remove_columns=None if in_arrow else list(tokenizer.dropped_columns),
        )
        if self.packing:
            masked = features is not None and ASSISTANT_MASKS in features
            # Only its rows can tell whether a stream without features holds conversations.
            may_chat = tokenizer.column != "text" and "chat_template" in tokenizer.model.config
            known = features is not None or not may_chat
            block_features = _block_features(self.packing, masked) if known else None
            ids = internals.packed(ids, self.packing, block_features, rows)
        return ids.with_format(internals.format_of(stream))

    def _on_dataset(self, dataset: Any, tokenizer: BatchTokenizer, features: Any) -> Any:
        shaping = (field.name for field in dataclasses.fields(tokenizer))
        settings = [
            getattr(tokenizer, name) for name in shaping if name not in ("model", "threads")
        ]
        model = (tokenizer.model.vocabulary.digest, sorted(tokenizer.model.config.items()))
        key = (model, settings, os.urandom(8) if tokenizer.unseeded else None)
        transformed, form = transform_of(dataset) is not None, dataset.format
        function = _AfterTransform(tokenizer, dataset) if transformed else tokenizer
        ids = self._map(dataset, function, features, key, self.num_proc)
        if self.packing is None:
            hidden = set(dataset.column_names) - set(form["columns"]) - tokenizer.dropped_columns
            shown = [name for name in ids.column_names if name not in hidden] if hidden else None
            return ids.with_format(
                form["type"], shown, form["output_all_columns"], **form["format_kwargs"]
            )
        masked = ASSISTANT_MASKS in features
        features = _block_features(self.packing, masked)
        pack = _PackInTurn(
            Packer(self.packing, masked), len(ids), features.arrow_schema.empty_table()
        )
        blocks = self._map(ids, pack, features, self.packing, None)
        if transformed:  # the columns that the transform reads are gone
            return blocks.with_format(None)
        return blocks.with_format(form["type"], **form["format_kwargs"])

    def _map(
        self,
        dataset: Any,
        function: Callable[[pa.Table, Sequence[int]], pa.Table],
        features: Any,
        key: object,
        num_proc: int | None,
    ) -> Any:
        """Map over Arrow batches. `key` is all that shapes the result."""
        if not len(dataset):  # map would not call the function, and so add no column
            return datasets.Dataset.from_dict({name: [] for name in features}, features)
        data = dataset.data
        everything = repr((__version__, internals.fingerprint_of(dataset), key))
        return dataset.with_format("arrow").map(
            function,
            batched=True,
            batch_size=self.batch_size or max(1, _BATCH_BYTES * len(data) // (data.nbytes + 1)),
            with_indices=True,
            features=features,
            num_proc=num_proc,
            new_fingerprint=hashlib.sha256(everything.encode()).hexdigest()[:32],
            desc="Tokenizing",
        )


def _features(split: Any, tokenizer: BatchTokenizer, is_chat: bool) -> Any:
    dropped = tokenizer.dropped_columns
    features = {name: kind for name, kind in split.features.items() if name not in dropped}
    features[IDS] = _IDS
    if tokenizer.return_attention_mask:
        features["attention_mask"] = _MASK
    if is_chat and tokenizer.return_assistant_masks:
        features[ASSISTANT_MASKS] = _MASK
    return datasets.Features(features)


def _block_features(packing: Packing, masked: bool) -> Any:
    return datasets.Features.from_arrow_schema(Packer(packing, masked).pack().schema)


@dataclasses.dataclass
class _AfterTransform:
    """As in `map`, the function sees transformed rows, and the stored columns stay as they were."""

    tokenizer: BatchTokenizer
    dataset: Any

    def __call__(self, batch: pa.Table, rows: Sequence[int]) -> pa.Table:
        return self.tokenizer.add_ids(batch, self.dataset[rows[0] : rows[-1] + 1], rows)


@dataclasses.dataclass
class _PackInTurn:
    packer: Packer
    rows: int
    no_blocks: pa.Table

    def __call__(self, batch: pa.Table, rows: Sequence[int]) -> pa.Table:
        last = rows[-1] + 1 == self.rows
        return self.packer.pack(last) if self.packer.hold(batch) or last else self.no_blocks
