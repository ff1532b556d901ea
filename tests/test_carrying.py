"""Carrying models across. Each is tiny and random, and is judged after saving and loading."""

import json

import pytest
import transformers

from hf_unigram import UnigramError, UnigramModel, carry_model, count, extend, load, train, trim

torch = pytest.importorskip("torch")
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
SIZES = {
    "T5": {"d_kv": 8, "d_ff": 16, "num_decoder_layers": 1, "decoder_start_token_id": 0},
    "Bart": {"decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16},
    "Deb": {"intermediate_size": 16, "pooler_hidden_size": 16},
    "GPT2": {},
    "": {"intermediate_size": 16, "max_position_embeddings": 40},
}
TEXT = " the<extra_id_3> a"


def tiny(architecture, tokenizer, **settings):
    torch.manual_seed(0)
    kind = getattr(transformers, architecture)
    sizes = next(sizes for start, sizes in SIZES.items() if architecture.startswith(start))
    ids = {"pad_token_id": 0, "bos_token_id": None, "eos_token_id": 1}
    network = kind(kind.config_class(vocab_size=len(tokenizer), **SMALL, **sizes, **ids | settings))
    for tensor in network.state_dict().values():
        tensor.normal_(std=0.3)
    return network.eval()


def reloaded(network, folder):
    network.save_pretrained(folder)
    return type(network).from_pretrained(folder)


def assert_same_logits(before, after, old, new, text=TEXT):
    def logits(network, tokenizer):
        ids = torch.tensor([tokenizer.encode(text)])
        both = {"decoder_input_ids": ids} if network.config.is_encoder_decoder else {}
        return network(ids, **both).logits

    ids = old.vocabulary.ids_in(new.vocabulary)
    kept = logits(after, new)[..., list(ids.values())]
    assert torch.allclose(kept, logits(before, old)[..., list(ids)], atol=1e-4)


@pytest.fixture(scope="module")
def old(english):
    return train(english, vocab_size=900, preset="t5", mask_token="<mask>", byte_fallback=False)


@pytest.fixture(scope="module")
def smaller(old, english):
    return trim(old, english, 600)


@pytest.fixture(scope="module")
def larger(old, foreign):
    return extend(old, foreign, 1100)


@pytest.mark.parametrize("tied", [True, False])
@pytest.mark.parametrize(
    "architecture", ["XLMRobertaForMaskedLM", "BartForConditionalGeneration", "GPT2LMHeadModel"]
)
def test_rows_biases_and_config_ids(old, smaller, english, tmp_path, architecture, tied):
    new = extend(smaller, english, 900)
    network = tiny(architecture, old, tie_word_embeddings=tied, bos_token_id=899)
    source = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    carried = reloaded(carry_model(network, old, new), tmp_path)

    assert all(torch.equal(tensor, source[name]) for name, tensor in network.state_dict().items())
    assert carried.config.bos_token_id == new.get_vocab()["<extra_id_0>"] == 599
    assert_same_logits(network, carried, old, new, "<extra_id_3>a<extra_id_4>")
    piece = next(piece for piece in new.pieces if piece not in old.pieces)
    parts = [token.id for token in old.vocabulary.backend.model.tokenize(piece)]
    for table in ("get_input_embeddings", "get_output_embeddings"):
        before, after = (getattr(side, table)().weight for side in (network, carried))
        assert torch.allclose(after[new.get_vocab()[piece]], before[parts].mean(0), atol=1e-6)


def with_pad_at(tokenizer, place):
    entries = list(zip(tokenizer.pieces, tokenizer.scores, strict=True))
    entries.insert(place, entries.pop(tokenizer.get_vocab()["<pad>"]))
    return UnigramModel(tokenizer.vocabulary.renumbered(entries), tokenizer.config)


@pytest.mark.parametrize("place", [0, 3, 700])
def test_positions_follow_the_pad_id(old, tmp_path, place):
    source, new = with_pad_at(old, 1), with_pad_at(old, place)
    network = tiny("XLMRobertaForMaskedLM", source, pad_token_id=1, eos_token_id=0)
    carried, longest = carry_model(network, source, new), "<extra_id_3>" * 38
    for copy in (carried, reloaded(carried, tmp_path)):
        assert_same_logits(network, copy, source, new, longest)


def test_a_pad_id_that_the_code_fixes_cannot_move(old):
    source = with_pad_at(old, 1)
    with pytest.raises(UnigramError, match="outputs differ"):
        carry_model(tiny("MPNetForMaskedLM", source, pad_token_id=1), source, old)


@pytest.mark.parametrize("own_encoder_vocabulary", [False, True])
def test_encoder_decoder_model(old, smaller, tmp_path, own_encoder_vocabulary):
    encoder = tiny("BertModel", range(5000) if own_encoder_vocabulary else old, eos_token_id=899)
    decoder = tiny("BertLMHeadModel", old, is_decoder=True, add_cross_attention=True)
    network = transformers.EncoderDecoderModel(encoder=encoder, decoder=decoder).eval()
    network.generation_config.decoder_start_token_id = 899
    carried = reloaded(carry_model(network, old, smaller), tmp_path)
    assert carried.generation_config.decoder_start_token_id == 599
    assert carried.config.encoder.eos_token_id == (899 if own_encoder_vocabulary else 599)
    before = network(torch.tensor([[898, 1]]), decoder_input_ids=torch.tensor([[899]])).logits
    source = torch.tensor([[898 if own_encoder_vocabulary else 598, 1]])
    after = carried(source, decoder_input_ids=torch.tensor([[599]])).logits
    assert torch.allclose(after, before[..., list(smaller.id_map)], atol=1e-4)


@pytest.mark.parametrize("as_dict", [False, True])
def test_generation_settings(old, smaller, tmp_path, as_dict):
    gone = next(number for number in range(900) if number not in smaller.id_map)
    network, biases = tiny("GPT2LMHeadModel", old), [[[899], 99.0], [[gone, 899], 1.0]]
    settings = network.generation_config
    settings.sequence_bias = {tuple(ids): bias for ids, bias in biases} if as_dict else biases
    settings.bad_words_ids, settings.suppress_tokens = [[gone], [5, gone]], [gone, 898]
    carried = reloaded(carry_model(network, old, smaller), tmp_path)
    assert carried.generation_config.suppress_tokens == [598]
    assert carried.generate(torch.tensor([[5]]), max_new_tokens=2).tolist() == [[5, 599, 599]]

    settings.forced_bos_token_id = gone
    with pytest.raises(UnigramError, match="keep it with required_pieces"):
        carry_model(network, old, smaller)


def test_the_command_keeps_pieces_that_the_config_names(cli, old, smaller, corpus, tmp_path):
    gone = next(number for number in range(900) if number not in smaller.id_map)
    tiny("GPT2LMHeadModel", old, bos_token_id=gone).save_pretrained(old.save_pretrained(tmp_path))
    out = tmp_path / "out"
    assert (
        cli("trim", tmp_path, corpus, "--vocab-size", 600, "--model", tmp_path, "-o", out)[0] == 0
    )
    kept = json.loads((out / "config.json").read_text())["bos_token_id"]
    assert load(out).pieces[kept] == old.pieces[gone]


def logits_and_labels(network, tokenizer, texts):
    ids = torch.tensor([row[:8] for row in tokenizer.encode_batch(texts) if len(row) >= 8])
    if network.config.is_encoder_decoder:
        return network(ids[:, :4], labels=ids[:, 4:].contiguous()).logits[:, -1], ids[:, -1]
    if network.can_generate():
        return network(ids[:, :-1]).logits[:, -1], ids[:, -1]
    masked = ids.index_fill(1, torch.tensor(4), tokenizer.get_vocab()["<mask>"])
    return network(masked).logits[:, 4], ids[:, 4]


@pytest.mark.parametrize(
    "architecture", ["T5ForConditionalGeneration", "XLMRobertaForMaskedLM", "GPT2LMHeadModel"]
)
def test_new_rows_are_distinct_quiet_and_learn(old, larger, english, foreign, architecture):
    network, losses = tiny(architecture, old), []
    network.get_input_embeddings().weight.data += (
        1  # as if trained: hidden states share a direction
    )
    for corpus in (None, foreign[:2500]):
        carried = carry_model(network, old, larger, corpus, fit_steps=20)
        for table in (carried.get_input_embeddings(), carried.get_output_embeddings()):
            assert len(table.weight.unique(dim=0)) == 1100
        assert_same_logits(network, carried, old, larger)
        logits, _ = logits_and_labels(carried, larger, english[::20])
        # They are a fifth of the pieces. The fit sees only made-up text, and this is English.
        assert logits.softmax(1)[:, 900:].sum(1).mean() < 0.02
        held_out = logits_and_labels(carried, larger, foreign[2500:])
        losses.append(torch.nn.functional.cross_entropy(*held_out))
    assert losses[1] < losses[0] - 0.1


def test_an_encoder_learns_to_read_as_the_original_does(smaller, english):
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=600, intermediate_size=16, **SMALL)
    network, new = transformers.BertModel(config).eval(), extend(smaller, english, 1500)

    network.embeddings.position_embeddings.weight.data.zero_()  # random ones drown the words
    texts = ["".join(english[n : n + 8 : 2]) for n in range(1, 3000, 60)]

    def meanings(network, tokenizer):
        rows = tokenizer.encode_batch(texts, add_special_tokens=True)
        return torch.cat([network(torch.tensor([row]))[0].mean(1) for row in rows])

    def error(steps):
        carried = carry_model(network, smaller, new, english[::2], fit_steps=steps)
        return (meanings(carried, new) - meanings(network, smaller)).norm()

    assert error(30) < 0.95 * error(0)


def test_half_precision_and_a_classifier(old, larger, foreign, tmp_path):
    network = tiny("LlamaForCausalLM", old).bfloat16()
    carried = carry_model(network, old, larger, foreign, fit_steps=2, output=tmp_path / "a")
    assert carried.dtype == torch.bfloat16 and len(carried.lm_head.weight.unique(dim=0)) == 1100
    network = tiny("DebertaV2ForSequenceClassification", old)
    carry_model(network, old, larger, foreign, fit_steps=2, output=tmp_path / "b")
    assert load(tmp_path / "b").pieces == larger.pieces


def test_counts_cannot_be_fitted_to(old, larger, foreign):
    with pytest.warns(UserWarning, match="no text to fit"):
        carry_model(tiny("BertModel", old), old, larger, count(foreign))


@pytest.fixture
def sentence_encoder(old, tmp_path):
    source = old.save_pretrained(tmp_path / "source")
    tiny("BertModel", old).save_pretrained(source)
    steps = [("", "Transformer"), ("1_Pooling", "Pooling")]
    files = {
        "modules.json": [
            {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
            for n, (path, kind) in enumerate(steps)
        ],
        "sentence_bert_config.json": {"max_seq_length": 16},
        "1_Pooling/config.json": {"word_embedding_dimension": 16, "pooling_mode_cls_token": True},
        "preprocessor_config.json": {},
        "onnx/config.json": {},
    }
    for name, content in files.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_text(json.dumps(content))
    return source


def test_other_libraries_settings_come_along(cli, sentence_encoder, corpus, tmp_path):
    source, out = sentence_encoder, tmp_path / "out"
    status, _, log = cli("trim", source, corpus, "--vocab-size", 600, "--model", source, "-o", out)
    assert status == 0 and "outputs differ by" in log
    for name in ("modules.json", "sentence_bert_config.json", "1_Pooling/config.json"):
        assert (out / name).read_bytes() == (source / name).read_bytes()
    assert (out / "preprocessor_config.json").exists() and not (out / "onnx").exists()


@pytest.mark.parametrize(
    ("before", "after", "message"),
    [("models.Pooling", "models.WordWeights", "WordWeights"), ("1_Pooling", "..", "inside")],
)
def test_steps_that_cannot_come_along(sentence_encoder, old, smaller, before, after, message):
    listing = sentence_encoder / "modules.json"
    listing.write_text(listing.read_text().replace(before, after))
    with pytest.raises(UnigramError, match=message):
        carry_model(sentence_encoder, old, smaller)


def test_config_json_stays_in_the_words_that_other_runtimes_read(old, smaller, tmp_path):
    """Flan-T5's own file says "untied", which transformers 5 saves as "tied"."""
    source, out = old.save_pretrained(tmp_path / "source"), tmp_path / "out"
    tiny("T5ForConditionalGeneration", old, tie_word_embeddings=False).save_pretrained(source)
    config = json.loads((source / "config.json").read_text())
    config.pop("scale_decoder_outputs", None)
    config |= {"tie_word_embeddings": False, "torch_dtype": "float32", "sep_token_id": 899}
    (source / "config.json").write_text(json.dumps(config | {"_name_or_path": str(tmp_path)}))
    carry_model(source, old, smaller, output=out)
    saved = (out / "config.json").read_text()
    assert json.loads(saved).items() >= (config | {"vocab_size": 600, "sep_token_id": 599}).items()
    assert str(tmp_path) not in saved


def test_a_model_that_reloads_differently_is_not_saved(old, smaller, english, tmp_path):
    class Doubled(transformers.BertModel):
        def save_pretrained(self, folder):
            self.embeddings.word_embeddings.weight.data *= 2
            super().save_pretrained(folder)

    Doubled.__name__ = "BertModel"
    network = Doubled(tiny("BertModel", old).config)
    with pytest.raises(UnigramError, match=r"outputs differ .* nothing was saved"):
        carry_model(network, old, smaller, english, output=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_another_tokenizer_of_the_same_size_is_refused(sentence_encoder, old, english, tmp_path):
    other = train(english[::2], vocab_size=900, like=old)
    with pytest.raises(UnigramError, match="has its own tokenizer"):
        carry_model(sentence_encoder, other, trim(other, None, 600), english, output=tmp_path / "a")


def test_a_model_of_images_is_checked_by_its_weights(old, smaller, tmp_path):
    vision = transformers.ViTConfig(**SMALL, intermediate_size=16, image_size=16)
    decoder = tiny("BertLMHeadModel", old, is_decoder=True, add_cross_attention=True)
    network = transformers.VisionEncoderDecoderModel(None, transformers.ViTModel(vision), decoder)
    carry_model(network, old, smaller, output=tmp_path)
    rows = type(network).from_pretrained(tmp_path).decoder.get_input_embeddings().weight
    assert torch.equal(rows, decoder.get_input_embeddings().weight[list(smaller.id_map)])
