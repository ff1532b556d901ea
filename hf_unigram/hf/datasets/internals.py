"""All that needs the private names of datasets, which is mostly our own steps in a stream.

A function given to `map` is shared by every reader of a stream, and has no part in its
`state_dict`. A step is copied for each worker, node and interleaved shard, and saves its own state.
tests/test_datasets_internals.py checks each thing that we rely on here.
"""

import base64
import copy
import dataclasses
import inspect
import itertools
import secrets
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import datasets
import numpy as np
import pyarrow as pa
from datasets import iterable_dataset as steps

from hf_unigram.base import arrow
from hf_unigram.base.errors import UnigramError
from hf_unigram.hf.datasets.columns import ASSISTANT_MASKS, DRAWS
from hf_unigram.hf.datasets.packing import Packer, Packing, no_documents

Items = Iterator[tuple[Any, Any]]  # a key with a row, or with a table of rows
State = dict[str, Any]

_ROW_BY_ROW = (
    steps.ArrowExamplesIterable,
    steps.ExamplesIterable,
    steps.FilteredExamplesIterable,
    steps.FormattedExamplesIterable,
    steps.MappedExamplesIterable,
    steps.RebatchedArrowExamplesIterable,
    steps.SelectColumnsIterable,
)
_ROWS_AN_EPOCH = 1 << 40
_VERSION = tuple(map(int, datasets.__version__.split(".")[:2]))
_STEPS_ARE_TOLD_THE_EPOCH = _VERSION >= (4, 6)
_STEPS_RESUME_EXACTLY = _VERSION >= (5, 2)  # in 4.4, resuming after a `map` can skip rows


def fingerprint_of(dataset: Any) -> str:
    return str(dataset._fingerprint)


def format_of(stream: Any) -> str | None:
    return (stream._formatting and stream._formatting.format_type) or None


def yields_arrow(stream: Any) -> bool:
    """Not so for a stream of Python rows with no features: one None would break its conversion."""
    return stream.features is not None or stream._ex_iterable.iter_arrow is not None


def with_draws(stream: Any, *, seeded: bool, each_epoch: bool) -> Any:
    """Add the column DRAWS, of the numbers that decide each row's segmentation."""
    if seeded and each_epoch and not _STEPS_ARE_TOLD_THE_EPOCH:
        raise UnigramError(
            "a seeded stream needs datasets 4.6 to follow set_epoch; upgrade it, or drop "
            "each_epoch and call again with seed=epoch"
        )
    # A row's place in its shard is the same for any number of workers, unless a step mixes or
    # counts rows across shards. Then a seeded draw can depend on nothing but the text.
    by_shard = seeded and all(
        type(step) in _ROW_BY_ROW
        and not getattr(step, "with_indices", False)
        and not getattr(step, "batched", False)
        for step in _chain(stream._ex_iterable)
    )
    step = _Numbered(stream._ex_iterable, seeded, by_shard, each_epoch)
    return _with_step(stream, step, _and_draws(stream.features))


def resumable(stream: Any) -> Any:
    """The same rows. If they are shuffled, resuming reads up to the saved place again.

    datasets saves no shuffle buffer, and so would lose the rows that were in it.
    """
    shuffles = steps.BufferShuffledExamplesIterable
    if not any(isinstance(step, shuffles) for step in _chain(stream._ex_iterable)):
        return stream
    return _with_step(stream, _Reread(stream._ex_iterable), stream.features)


def packed(stream: Any, packing: Packing, features: Any, rows: int) -> Any:
    source = stream._ex_iterable if _STEPS_RESUME_EXACTLY else _Reread(stream._ex_iterable)
    return _with_step(stream, _Packed(source, packing, features, rows), features)


def _chain(step: Any) -> Iterator[Any]:
    yield step
    sources = [step.ex_iterable] if hasattr(step, "ex_iterable") else []
    for source in getattr(step, "ex_iterables", sources):
        yield from _chain(source)


def _with_step(stream: Any, step: "_Step", features: Any) -> Any:
    info = stream.info.copy()
    info.features = features
    # A stream keeps each of its arguments, and versions of datasets differ in which those are.
    _, _, *settings = inspect.signature(datasets.IterableDataset).parameters
    return datasets.IterableDataset(step, info, *(getattr(stream, f"_{n}") for n in settings))


def _and_draws(features: Any) -> Any:
    return features and datasets.Features({**features, DRAWS: datasets.Value("int64")})


def _size(item: Any) -> int:
    return len(item) if isinstance(item, pa.Table) else 1


@dataclass(eq=False)
class _Step(steps._BaseExamplesIterable):
    """Leaves shuffling and sharding to its source. Subclasses read that as rows or as tables."""

    ex_iterable: Any

    def __post_init__(self) -> None:
        super().__init__()

    def _start(self) -> State:
        raise NotImplementedError

    def _items(self, read: Callable[[Any], Items]) -> Items:
        raise NotImplementedError

    def _init_state_dict(self) -> State:
        self._state_dict = self._start()
        return self._state_dict

    def __iter__(self) -> Items:
        return self._items(iter)

    def _iter_arrow(self) -> Items:
        return self._items(lambda source: source.iter_arrow())

    @property
    def iter_arrow(self) -> Callable[[], Items] | None:
        return self._iter_arrow if self.ex_iterable.iter_arrow else None

    @property
    def is_typed(self) -> bool:
        return bool(self.ex_iterable.is_typed)

    @property
    def features(self) -> Any:
        return self.ex_iterable.features

    @property
    def num_shards(self) -> int:
        return int(self.ex_iterable.num_shards)

    def shuffle_data_sources(self, generator: np.random.Generator) -> Self:
        return self._over(self.ex_iterable.shuffle_data_sources(generator))

    def shard_data_sources(self, num_shards: int, index: int, contiguous: bool = True) -> Self:
        return self._over(self.ex_iterable.shard_data_sources(num_shards, index, contiguous))

    def reshard_data_sources(self) -> Self:
        return self._over(self.ex_iterable.reshard_data_sources())

    def _over(self, source: Any) -> Self:
        return dataclasses.replace(self, ex_iterable=source)


def _resume(source: Any, saved: State | None) -> Any:
    """Put a source at its saved place or at its start. Returns the state that it keeps current."""
    start = source._init_state_dict()  # datasets 4 loads into the present state, and copies nothing
    return start if saved is None else source.load_state_dict(copy.deepcopy(saved))


class _Reread(_Step):
    def _start(self) -> State:
        _resume(self.ex_iterable, None)
        return {"rows": 0, "start": self.ex_iterable.state_dict()}  # which fixes unseeded draws

    def _items(self, read: Callable[[Any], Items]) -> Items:
        state, reached = self._state_dict, 0
        _resume(self.ex_iterable, state["start"])
        for key, item in read(self.ex_iterable):
            reached += _size(item)
            if (unread := reached - state["rows"]) > 0:
                state["rows"] = reached
                yield key, item if unread == _size(item) else item[-unread:]


@dataclass(eq=False)
class _Numbered(_Step):
    seeded: bool
    by_shard: bool
    each_epoch: bool
    shifts: tuple[int, ...] = ()

    @property
    def features(self) -> Any:
        return _and_draws(self.ex_iterable.features)

    def shift_rngs(self, value: int) -> Self:
        """datasets calls this with the epoch unless that is 0, and then with a worker's id."""
        return dataclasses.replace(self, shifts=(*self.shifts, value))

    def _start(self) -> State:
        # An unseeded pass starts from a random number, so that resuming it repeats its draws.
        first = 0 if self.seeded else secrets.randbits(52)
        return {"shard": 0, "number": first, "source": None}

    def _epoch(self) -> int:
        loading = sys.modules.get("torch.utils.data")
        in_worker = loading is not None and loading.get_worker_info() is not None
        return sum(self.shifts[:-1] if in_worker else self.shifts) if self.each_epoch else 0

    def _items(self, read: Callable[[Any], Items]) -> Items:
        state, shards = self._state_dict, self.num_shards if self.by_shard else 1
        offset, step = self._epoch() * _ROWS_AN_EPOCH, int(self.by_shard or not self.seeded)
        while state["shard"] < shards:
            source = self.ex_iterable
            if self.by_shard:
                source = source.shard_data_sources(shards, state["shard"])
            state["source"] = _resume(source, state["source"])
            for key, item in read(source):
                first = offset + state["number"]
                state["number"] += step * _size(item)
                if isinstance(item, pa.Table):
                    numbers = arrow.to_numbers(first + step * np.arange(len(item)))
                    yield key, item.append_column(DRAWS, numbers)
                else:
                    yield key, {**item, DRAWS: first}
            state.update(shard=state["shard"] + 1, number=0, source=None)


@dataclass(eq=False)
class _Packed(_Step):
    """Its state is the source's place and the documents held back, as of the last whole table."""

    packing: Packing
    block_features: Any
    rows: int

    @property
    def iter_arrow(self) -> Callable[[], Items]:
        return self._iter_arrow

    @property
    def is_typed(self) -> bool:
        return self.block_features is not None

    @property
    def features(self) -> Any:
        return self.block_features

    def _start(self) -> State:
        _resume(self.ex_iterable, None)
        return {"source": self.ex_iterable.state_dict(), "held": None, "blocks_since": 0}

    def _iter_arrow(self) -> Items:
        state = self._state_dict
        for key, (blocks, after) in enumerate(self._blocks(state)):
            state.update(after)
            yield key, blocks

    def __iter__(self) -> Items:
        state = self._state_dict
        for key, (blocks, after) in enumerate(self._blocks(state)):
            for block in blocks[state["blocks_since"] :].to_pylist():
                state["blocks_since"] += 1
                yield key, block
            state.update(after, blocks_since=0)

    def _blocks(self, state: State) -> Iterator[tuple[pa.Table, State]]:
        """Tables of blocks, each with the state that holds once it has been read."""
        packer, source = Packer(self.packing), self.ex_iterable
        _resume(source, state["source"])
        if state["held"] is not None:
            packer.hold(_from_text(state["held"]))
        for documents in self._documents():
            if packer.hold(documents):
                yield packer.pack(), {"source": source.state_dict(), "held": _to_text(packer.held)}
        if len(blocks := packer.pack(last=True)):
            yield blocks, {"source": source.state_dict(), "held": None}

    def _documents(self) -> Iterator[pa.Table]:
        if self.ex_iterable.iter_arrow:
            yield from (table for _, table in self.ex_iterable.iter_arrow())
            return
        rows = (row for _, row in self.ex_iterable)
        while group := list(itertools.islice(rows, self.rows)):
            masked = any(row.get(ASSISTANT_MASKS) is not None for row in group)
            yield pa.Table.from_pylist(group, no_documents(masked).schema)


def _to_text(table: pa.Table) -> str:
    """A state that holds only strings and numbers can be saved as JSON."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return base64.b64encode(sink.getvalue()).decode()


def _from_text(text: str) -> pa.Table:
    return pa.ipc.open_stream(base64.b64decode(text)).read_all()
