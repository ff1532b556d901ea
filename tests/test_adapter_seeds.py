import pytest
from datasets import Dataset

from hf_unigram import UnigramError


@pytest.fixture
def tokenizer(model):
    return model.to_transformers().enable_sampling(0.1, seed=3)


@pytest.mark.parametrize(
    "call",
    [
        lambda tokenizer, texts: tokenizer(texts),
        lambda tokenizer, texts: tokenizer(texts, return_offsets_mapping=True),
        lambda tokenizer, texts: tokenizer(texts, texts),
        lambda tokenizer, texts: tokenizer(list(map(str.split, texts)), is_split_into_words=True),
    ],
)
def test_draws_ignore_the_batch_size(tokenizer, english, call):
    texts = english[:20] * 2
    singly = [call(tokenizer, [text]).input_ids[0] for text in texts]
    assert call(tokenizer, texts).input_ids == singly
    assert call(tokenizer.enable_sampling(0.1, seed=4), texts).input_ids != singly


def test_draws_ignore_processes_and_row_numbers_tell_repeats_apart(tokenizer, model, english):
    texts = english[:20] * 3

    def tokenize(batch, rows):
        numbered = tokenizer(batch["text"], row_numbers=rows)
        return {"plain": tokenizer(batch["text"]).input_ids, "numbered": numbered.input_ids}

    mapped = Dataset.from_dict({"text": texts}).map(
        tokenize, batched=True, batch_size=7, with_indices=True, num_proc=2
    )
    assert mapped["plain"][:] == list(map(tokenizer.encode, texts))
    assert mapped["numbered"][:] == model.sample_batch(texts, 0.1, seed=3)
    assert mapped["numbered"][:20] != mapped["numbered"][20:40]
    assert tokenizer(texts[25], row_numbers=25).input_ids == mapped["numbered"][25]
    with pytest.raises(UnigramError, match="row_numbers"):
        tokenizer(texts, row_numbers=[1, 2])


def test_a_split_word_is_drawn_anew_in_each_example(tokenizer):
    examples = [["expression", str(number)] for number in range(30)]
    batch = tokenizer(examples, is_split_into_words=True)
    firsts = {tuple(batch.input_ids[row][: batch.word_ids(row).index(1)]) for row in range(30)}
    assert len(firsts) > 3
