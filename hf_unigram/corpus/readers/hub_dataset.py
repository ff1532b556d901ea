"""A dataset on the Hub, streamed."""

from collections.abc import Iterator
from typing import NoReturn

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError, first_line, raise_alone
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.redaction import redact
from hf_unigram.corpus.readers.in_memory import read_collection


class HubDataset:
    def __init__(self, options: ReadOptions) -> None:
        from datasets import load_dataset

        self._url, self._column = options.dataset or "", options.column
        self._name = redact(self._url)
        try:
            self._rows = load_dataset(
                self._url, options.dataset_config, split=options.split, streaming=True
            )
        except Exception as error:  # the network and each file format have errors of their own
            self._fail(error, "cannot be streamed", "check --dataset, --dataset-config and --split")

    def read(self) -> Iterator[Batch]:
        try:
            yield from read_collection(self._rows, self._column)
        except UnigramError:
            raise
        except Exception as error:
            advice = "try again, or download its files and give those"
            self._fail(error, "could not be read to its end", advice)

    def _fail(self, error: Exception, what: str, advice: str) -> NoReturn:
        if isinstance(error, MemoryError):
            raise error
        reason = first_line(error, self._url)
        raise_alone(UnigramError(f"the dataset {self._name} {what} ({reason}); {advice}"))
