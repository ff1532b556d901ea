"""A dataset on the Hub, streamed."""

from collections.abc import Iterator

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.base.options import ReadOptions
from hf_unigram.corpus.readers.in_memory import read_collection


class HubDataset:
    def __init__(self, options: ReadOptions) -> None:
        from datasets import load_dataset

        self._name, self._column = options.dataset, options.column
        try:
            self._rows = load_dataset(
                self._name, options.dataset_config, split=options.split, streaming=True
            )
        except (OSError, ValueError) as error:
            raise UnigramError(
                f"cannot stream the dataset {self._name}: {first_line(error)}; "
                "check --dataset, --dataset-config and --split"
            ) from None

    def read(self) -> Iterator[Batch]:
        try:
            yield from read_collection(self._rows, self._column)
        except (UnigramError, MemoryError):
            raise
        except Exception as error:  # the network and each file format have errors of their own
            raise UnigramError(
                f"the dataset {self._name} could not be read to its end ({first_line(error)}); "
                "try again, or download its files and give those"
            ) from None
