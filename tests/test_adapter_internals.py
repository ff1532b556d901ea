"""Each private name that the adapter leans on. A failure here means that a library has changed."""

import ast
import inspect
import pickle
from pathlib import Path

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hf_unigram import UnigramError
from hf_unigram.hf.transformers import calls, internals
from hf_unigram.hf.transformers.tokenizers_internals import make_encoding


class Spy(internals.HookedTokenizer):
    def _encode_call(self, text, pair, settings):
        self.seen = (text, pair, settings)
        return super()._encode_call(text, pair, settings)

    def _finish_config(self, config_file):
        self.seen = (config_file.name, sorted(path.name for path in config_file.parent.iterdir()))


@pytest.fixture
def spy(model):
    return Spy(tokenizer_object=model.vocabulary.backend, pad_token="<pad>", model_max_length=9)


@pytest.mark.parametrize("method", ["__call__", "encode", "tokenize"])
def test_all_encoding_goes_through_encode_plus(spy, method):
    getattr(spy, method)("a", "b", row_numbers=3)
    assert (*spy.seen[:2], spy.seen[2]["row_numbers"]) == ("a", "b", 3)
    assert ("return_offsets_mapping" in spy.seen[2]) == (method == "__call__")


def test_encode_plus_has_no_setting_that_we_ignore(spy):
    parameters = inspect.signature(PreTrainedTokenizerFast._encode_plus).parameters
    assert {name: parameters[name].default for name in calls._SHAPING} == calls._SHAPING
    assert parameters.keys() - {*calls._SHAPING, *calls._FIELDS.values()} == {
        *("self", "text", "text_pair", "kwargs", "add_special_tokens", "is_split_into_words"),
        *("return_tensors", "return_overflowing_tokens", "return_length", "verbose"),
        "split_special_tokens",
    }
    spy("a", padding=True, truncation=True)
    settled = [spy.seen[2][name] for name in ("padding_strategy", "truncation_strategy")]
    assert (settled, spy.seen[2]["max_length"]) == (["longest", "longest_first"], 9)


def test_the_warning_about_long_texts(spy):
    spy._warn_if_too_long(9, {})
    assert not spy.deprecation_warnings
    spy._warn_if_too_long(10, {})
    assert spy.deprecation_warnings


def test_save_pretrained_writes_the_config_first(spy, tmp_path):
    spy.save_pretrained(tmp_path)
    assert spy.seen == ("tokenizer_config.json", ["tokenizer_config.json"])


def test_a_made_encoding_equals_a_real_one():
    stock = Tokenizer(models.WordLevel({"a": 0, "é": 1}, "a"))
    stock.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    made = make_encoding([1, 0], ["é", "a"], [(0, 1), (2, 3)], [0, 1], 0)
    assert pickle.dumps(made) == pickle.dumps(stock.encode("é a"))


def test_no_other_file_uses_a_private_name():
    ours = {"_sampling", "_mirrors", "_encode_call", "_finish_config", "_warn_if_too_long"}
    private = {name for name in dir(PreTrainedTokenizerFast) if name[0] == "_" != name[1]}
    private = (private | {"_special_tokens_map", "_encodings", "__setstate__"}) - ours
    for path in Path(calls.__file__).parent.glob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text("utf-8")))
        used = {getattr(node, "attr", None) or getattr(node, "name", None) for node in nodes}
        assert path.stem.endswith("internals") or not used & private, path.name


def test_transformers_4_is_refused_in_one_line(model, monkeypatch):
    monkeypatch.setattr(internals.transformers, "__version__", "4.57.6")
    with pytest.raises(UnigramError, match=r"^the adapter needs transformers 5, not 4.57.6;.*\Z"):
        model.to_transformers()
