import pytest

from hf_unigram import UnigramError
from hf_unigram.runtime.encoding import Request, Truncation, as_batch, encode
from hf_unigram.runtime.spelled_tokens import for_choice, refuse_spelled_tokens, special_ids


def check(model, texts, truncation=None):
    batch, template = as_batch(texts), model.vocabulary.template
    encoded = encode(model.encoder, batch, Request(template, truncation=truncation))
    refuse_spelled_tokens(model, batch, encoded, template, range(10, 10 + len(texts)))


@pytest.mark.parametrize("name", ["model", "t5", "xlmr"])
def test_only_a_spelled_token_is_refused(request, name):
    model = request.getfixturevalue(name)
    harmless = ["a <b>9</b>", "", None, "unknown: \U0001fae8"]
    check(model, harmless)
    for token in ("</s>", "<unk>"):
        for truncation in (None, Truncation(3, overflow=True)):
            with pytest.raises(UnigramError, match=f"row 14 .*{token}.*True.*False"):
                check(model, [*harmless, f"a price of 9{token}", "<pad>"], truncation)


@pytest.mark.parametrize("name", ["model", "t5"])
def test_both_choices(request, name):
    model = request.getfixturevalue(name)
    texts = as_batch(["the price</s> is", "the price is"])
    as_text, as_token = (
        encode(for_choice(model, split).encoder, texts, Request()).ids.to_lists()
        for split in (True, False)
    )
    eos = model.vocabulary.ids["</s>"]
    assert eos in special_ids(model) and eos in as_token[0] and eos not in as_text[0]
    assert as_text[1] == as_token[1]
