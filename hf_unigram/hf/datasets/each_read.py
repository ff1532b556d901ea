"""A Dataset whose rows are sampled anew whenever they are read."""

import dataclasses
from typing import Any

from hf_unigram.base.errors import UnigramError
from hf_unigram.hf.datasets.batch_tokenizer import BatchTokenizer
from hf_unigram.hf.datasets.columns import IDS, TOOLS


def transform_of(dataset: Any) -> Any:
    """The function given to `with_transform`, or None."""
    return dataset.format["format_kwargs"].get("transform")


def sampled_when_read(
    dataset: Any, tokenizer: BatchTokenizer, column: str, is_chat: bool, packed: bool
) -> Any:
    if tokenizer.seed is not None:
        raise UnigramError(
            "each_epoch takes no seed for a Dataset; for repeatable epochs, call again with "
            "seed=epoch, or call .to_iterable_dataset() first"
        )
    if packed or tokenizer.return_overflowing_tokens:
        raise UnigramError(
            "each_epoch cannot change a Dataset's rows; call .to_iterable_dataset() first"
        )
    # Trainer drops the columns that its model does not name before any transform sees them.
    if is_chat and TOOLS in dataset.column_names:
        raise UnigramError(
            "each_epoch cannot keep a Dataset's tools; call .to_iterable_dataset() first"
        )
    dropped = tokenizer.dropped_columns.intersection(dataset.column_names) - {column}
    renamed = dataset.remove_columns(sorted(dropped))
    if column in dataset.column_names:
        renamed = renamed.rename_column(column, IDS)
    tokenizer = dataclasses.replace(tokenizer, column=column, remove_columns=[column])
    return renamed.with_transform(_WhenRead(tokenizer, transform_of(dataset)))


@dataclasses.dataclass
class _WhenRead:
    tokenizer: BatchTokenizer
    transform: Any

    def __call__(self, batch: Any) -> Any:
        column = self.tokenizer.column
        batch = {column if name == IDS else name: values for name, values in batch.items()}
        if self.transform is not None:
            batch = self.transform(batch)
        # A read of one other column comes through here too.
        return self.tokenizer(batch) if column in batch else batch
