"""What hf/datasets/internals.py assumes of the private side of datasets."""

import inspect
import re
from pathlib import Path

import datasets
import pytest
from datasets import Dataset
from datasets import iterable_dataset as steps
from datasets.distributed import split_dataset_by_node
from versions import needs

import hf_unigram
from hf_unigram import UnigramError
from hf_unigram.hf.datasets import internals


@pytest.fixture
def stream():
    return Dataset.from_dict({"text": list("abcdefgh")}).to_iterable_dataset(num_shards=4)


def test_a_fingerprint_follows_rows_and_transform():
    dataset = Dataset.from_dict({"text": list("ab")})
    others = [dataset, dataset.select([1]), dataset.with_transform(dict)]
    assert len(set(map(internals.fingerprint_of, others))) == 3


def test_a_stream_is_rebuilt_from_all_that_it_holds(stream):
    names = ["ex_iterable", "info", "split", "formatting", "distributed", "token_per_repo_id"]
    taken = inspect.signature(datasets.IterableDataset).parameters
    assert [name for name in taken if name != "shuffling"] == names  # which went in 4.6
    part = split_dataset_by_node(stream.with_format("numpy"), 1, 2)
    part._token_per_repo_id["repo"] = "token"
    rebuilt = internals.with_draws(part, seeded=True, each_epoch=False)
    assert [row["text"] for row in rebuilt] == list("cdgh")
    assert (internals.format_of(stream), internals.format_of(rebuilt)) == (None, "numpy")
    assert rebuilt._token_per_repo_id == {"repo": "token"}


def test_a_stream_tells_whether_it_is_made_of_tables(stream):
    tables = stream.with_format("arrow").map(lambda table: table, batched=True)
    rows = datasets.IterableDataset.from_generator(lambda: iter([{"text": "a"}]))
    assert tables.features is rows.features is None
    assert list(map(internals.yields_arrow, (stream, tables, rows))) == [True, True, False]


def test_no_other_file_uses_a_private_name_of_datasets(stream):
    private = {name for value in (stream, Dataset.from_dict({})) for name in vars(value)}
    used = re.compile(rf"(?<!self)\.({'|'.join(n for n in private if n.startswith('_'))})\b")
    files = Path(hf_unigram.__file__).parent.rglob("*.py")
    assert [file.name for file in files if used.search(file.read_text("utf-8"))] == ["internals.py"]


def test_datasets_drops_its_shuffle_buffer_on_resuming(stream):
    """Once it keeps the buffer, `resumable` can go."""
    shuffled = stream.map(dict).shuffle(seed=0, buffer_size=4)
    for rows, whole in ((shuffled, False), (internals.resumable(shuffled), True)):
        first = next(iter(rows))
        rows.load_state_dict(rows.state_dict())
        assert (len([first, *rows]) == 8) == whole


def test_our_steps_have_every_method_that_a_step_must():
    for name, member in vars(steps._BaseExamplesIterable).items():
        code = member.fget if isinstance(member, property) else member
        if inspect.isfunction(code) and "NotImplementedError" in inspect.getsource(code):
            assert name in vars(internals._Step)
            if not isinstance(member, property):
                ours = inspect.signature(vars(internals._Step)[name]).parameters
                assert list(ours) == list(inspect.signature(member).parameters)


def test_a_step_keeps_the_state_that_it_returns_current(stream):
    source = stream._ex_iterable
    state = internals._resume(source, None)
    next(source.iter_arrow())
    saved = source.state_dict()
    assert state == saved != source._init_state_dict()
    state = internals._resume(source, saved)
    assert [row["text"] for _, row in source] == list("cdefgh")
    assert state == source.state_dict() != saved


def test_the_chain_of_steps_can_be_read(stream):
    mixed = datasets.interleave_datasets([stream, stream.map(dict, batched=True).shuffle(seed=0)])
    chain = list(internals._chain(mixed._ex_iterable))
    assert steps.BufferShuffledExamplesIterable in map(type, chain)
    (mapped,) = (step for step in chain if getattr(step, "function", None) is dict)
    assert (mapped.batched, mapped.with_indices) == (True, False)
    plain = stream.map(dict).filter(bool).select_columns("text")
    assert set(map(type, internals._chain(plain._ex_iterable))) <= set(internals._ROW_BY_ROW)


def test_a_stream_that_would_ignore_the_epoch_is_refused(stream, monkeypatch):
    monkeypatch.setattr(internals, "_STEPS_ARE_TOLD_THE_EPOCH", False)
    with pytest.raises(UnigramError, match=r"needs datasets 4\.6"):
        internals.with_draws(stream, seeded=True, each_epoch=True)


@needs("datasets", "4.6")
@pytest.mark.filterwarnings("ignore:.*worker processes")
@pytest.mark.parametrize(("epoch", "workers"), [(0, 0), (3, 0), (0, 2), (3, 2)])
def test_a_step_is_told_the_epoch_and_then_the_worker(stream, epoch, workers):
    numbered = internals.with_draws(stream, seeded=True, each_epoch=True)
    numbered.set_epoch(epoch)
    if workers:
        loading = pytest.importorskip("torch.utils.data")
        numbered = loading.DataLoader(numbered, batch_size=None, num_workers=workers)
    first = epoch * internals._ROWS_AN_EPOCH
    assert {row[internals.DRAWS] for row in numbered} == {first, first + 1}
