"""Ids decode alike, whatever holds them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hf_unigram import UnigramError

TEXTS = ["the first row", None, "", "naïve 語", "last"]


@pytest.mark.parametrize("layout", [pa.list_, pa.large_list, pa.list_view, pa.large_list_view])
@pytest.mark.parametrize("width", [pa.uint16(), pa.int64()])
def test_every_list_layout(model, layout, width):
    rows = pa.array(model.encode_batch(TEXTS), layout(width))
    assert model.decode_batch(rows).to_pylist() == TEXTS
    assert model.decode_batch(rows[3:]).to_pylist() == TEXTS[3:]
    assert model.decode_batch(rows[:0]).to_pylist() == []
    assert model.decode_batch(pa.chunked_array([rows[3:], rows[:3]])).to_pylist() == [
        *TEXTS[3:],
        *TEXTS[:3],
    ]


def test_views_that_overlap_and_lists_of_one_size(model):
    ids = model.encode("one two three four five")[:4]
    views = pa.ListViewArray.from_arrays([2, 0, 1], [2, 4, 1], ids)
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.reshape(ids, (2, 2)))
    for rows in (views, tensors, tensors.storage[1:], pa.array([[], None])):
        assert model.decode_batch(rows).to_pylist() == model.decode_batch(rows.to_pylist())


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_value_stays_missing(model, missing):
    texts = [missing if text is None else text for text in TEXTS]
    for dtype in (object, "str", "string", "category"):
        assert model.encode_batch(pd.Series(texts, dtype=dtype)) == model.encode_batch(TEXTS)
    rows = pd.Series([missing if ids is None else ids for ids in model.encode_batch(TEXTS)])
    assert model.decode_batch(rows) == TEXTS


def test_scalars_of_other_libraries(model):
    ids = model.encode("naïve text")
    for scalar in (np.array, np.int32, pa.scalar):
        assert model.decode(list(map(scalar, ids))) == "naïve text"
    with pytest.raises(UnigramError, match="-100 is out of range"):
        model.decode([np.array(-100)])
    for rows in ([ids], np.array([ids]), [np.array(ids[:1])], 5):
        with pytest.raises(UnigramError, match="use decode_batch"):
            model.decode(rows)
    with pytest.raises(UnigramError, match="one column"):
        model.decode_batch(pd.DataFrame({"input_ids": [ids]}))


def test_tensors(model):
    torch = pytest.importorskip("torch")
    assert model.decode(list(torch.tensor(model.encode("some text")))) == "some text"
