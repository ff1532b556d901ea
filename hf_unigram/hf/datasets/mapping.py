"""Tokenizing a whole dataset without leaving Arrow."""

import dataclasses
import functools
import hashlib
import operator
import os
from typing import Any

import datasets

from hf_unigram.base.columns import choose_arrow_column
from hf_unigram.base.errors import UnigramError, WrongTypeError
from hf_unigram.base.options import check_names, check_number
from hf_unigram.base.threads import available_cores
from hf_unigram.base.version import __version__
from hf_unigram.corpus.readers.in_memory import yields_arrow
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
from hf_unigram.hf.datasets.packing import Packer

_BATCH_BYTES = 8 << 20
_STREAMED_ROWS = 1_000
_IDS, _MASK = datasets.List(datasets.Value("int32")), datasets.List(datasets.Value("int8"))


def tokenize_dataset(
    dataset: Any,
    model: Any,
    column: str = "text",
    *,
    block_size: int | None = None,
    each_epoch: bool = False,
    num_proc: int | None = None,
    batch_size: int | None = None,
    **options: Any,
) -> Any:
    """Add `input_ids` to a Dataset, an IterableDataset or a dict of either.

    `options` are those of `BatchTokenizer`. `block_size` joins all rows, each ending in the EOS
    token, and cuts them into blocks; only the last, short block is dropped. With `each_epoch`,
    rows are sampled anew whenever they are read, and `input_ids` takes the text's place.
    """
    sizes = {"block_size": block_size, "num_proc": num_proc, "batch_size": batch_size}
    for name, value in sizes.items():
        if value is not None:
            check_number(name, value, 1, 1 << 31)
    known = [field.name for field in dataclasses.fields(BatchTokenizer) if field.kw_only]
    check_names(options, [*known, *sizes, "each_epoch"])
    if num_proc:
        options.setdefault("threads", max(1, available_cores() // num_proc))
    tokenizer = BatchTokenizer(model, column, **options)
    if each_epoch and (tokenizer.alpha is None or tokenizer.seed is not None):
        raise UnigramError(
            "each_epoch needs alpha and no seed; for repeatable epochs, call again with seed=epoch"
        )

    def tokenize(split: Any) -> Any:
        if not isinstance(split, datasets.Dataset | datasets.IterableDataset):
            raise WrongTypeError(
                f"expected a dataset, not {type(split).__name__}; see encode_batch"
            )
        name = column
        if split.features:
            name = choose_arrow_column(split.features.arrow_schema, column)
            for unknown in sorted(set(tokenizer.remove_columns) - set(split.features)):
                raise UnigramError(f"there is no column {unknown!r}; drop it from remove_columns")
        if each_epoch and isinstance(split, datasets.Dataset):
            return _sampled_when_read(split, tokenizer, name, block_size)
        if block_size is None:
            return _add_ids(split, tokenizer, num_proc, batch_size)
        ids_only = dataclasses.replace(tokenizer, remove_columns=[name])
        ids = _add_ids(_texts_only(split, name), ids_only, num_proc, batch_size)
        packer = Packer(tokenizer, block_size)
        return _map(ids, packer, _new_features(tokenizer), block_size, None, batch_size)

    if isinstance(dataset, datasets.DatasetDict | datasets.IterableDatasetDict):
        return type(dataset)({name: tokenize(split) for name, split in dataset.items()})
    return tokenize(dataset)


def _texts_only(split: Any, column: str) -> Any:
    """With known features, so that what follows stays in Arrow. Null rows may be left out."""
    texts = split.select_columns(column)
    if not yields_arrow(texts):
        texts = texts.filter(functools.partial(operator.is_not, None), input_columns=column)
    if texts.features is None:
        texts = texts.cast(datasets.Features({column: datasets.Value("large_string")}))
    return texts


def _new_features(tokenizer: BatchTokenizer) -> dict[str, Any]:
    mask = {"attention_mask": _MASK} if tokenizer.return_attention_mask else {}
    return {"input_ids": _IDS, **mask}


def _add_ids(
    split: Any, tokenizer: BatchTokenizer, num_proc: int | None, batch_size: int | None
) -> Any:
    features = None
    if split.features is not None:
        kept = [name for name in split.features if name not in tokenizer.dropped_columns]
        features = {name: split.features[name] for name in kept} | _new_features(tokenizer)
    shaping = (field.name for field in dataclasses.fields(tokenizer))
    settings = [getattr(tokenizer, name) for name in shaping if name not in ("model", "threads")]
    unseeded = tokenizer.alpha is not None and tokenizer.seed is None
    model = (tokenizer.model.vocabulary.digest, sorted(tokenizer.model.config.items()))
    key = (model, settings, os.urandom(8) if unseeded else None)
    mapped = _map(split, tokenizer, features, key, num_proc, batch_size)
    # Python rows keep a column that the function leaves out.
    return mapped if features else mapped.remove_columns(list(tokenizer.remove_columns))


def _map(
    split: Any, function: Any, features: Any, key: object, num_proc: int | None, rows: int | None
) -> Any:
    """Map over Arrow batches, keeping the dataset's format. `key` is all that shapes the result."""
    common = {
        "batched": True,
        "with_indices": True,
        "features": features and datasets.Features(features),
    }
    if isinstance(split, datasets.IterableDataset):
        source = split.with_format("arrow" if yields_arrow(split) else None)
        mapped = source.map(function, batch_size=rows or _STREAMED_ROWS, **common)
        return mapped.with_format(split._formatting and split._formatting.format_type)
    if not len(split):  # map would not call the function, and so add no column
        return datasets.Dataset.from_dict({name: [] for name in features}, common["features"])
    rows = rows or max(1, _BATCH_BYTES * len(split.data) // (split.data.nbytes + 1))
    everything = repr((__version__, split._fingerprint, key))
    fingerprint = hashlib.sha256(everything.encode()).hexdigest()[:32]
    mapped = split.with_format("arrow").map(
        function,
        batch_size=rows,
        num_proc=num_proc,
        new_fingerprint=fingerprint,
        desc="Tokenizing",
        **common,
    )
    return mapped.with_format(split.format["type"], **split.format["format_kwargs"])


def _sampled_when_read(
    split: Any, tokenizer: BatchTokenizer, column: str, block_size: int | None
) -> Any:
    if block_size or tokenizer.return_overflowing_tokens:
        raise UnigramError(
            "each_epoch cannot change a Dataset's rows; call .to_iterable_dataset() first"
        )
    # Trainer drops the columns that its model does not name before any transform sees them.
    dropped = tokenizer.dropped_columns.intersection(split.column_names) - {column}
    renamed = split.remove_columns(sorted(dropped)).rename_column(column, "input_ids")
    return renamed.with_transform(_WhenRead(dataclasses.replace(tokenizer, column="input_ids")))


@dataclasses.dataclass
class _WhenRead:
    tokenizer: BatchTokenizer

    def __call__(self, batch: Any) -> Any:
        """A read of one other column comes through here too."""
        return self.tokenizer(batch) if "input_ids" in batch else batch
