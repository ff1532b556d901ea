"""How well a model's new rows start: from the mean, by FOCUS, and by our fit.

This needs PyTorch and, unless `--peer` leaves FOCUS out, its authors' package `deepfocus`.
"""

import copy
import os
from collections.abc import Iterator
from typing import Any

import torch
import transformers

import hf_unigram
from hf_unigram import UnigramModel
from suites.bench import Bench
from suites.tables import Row

_MODELS = {"flan-t5-small": "google/flan-t5-small", "XLM-R": "FacebookAI/xlm-roberta-base"}
_ADDED, _TEXTS, _LENGTH, _SPAN = 8_000, 128, 32, 3
_GAPS = (4, 13, 22)  # where each span that is to be filled in starts


def run(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(bench.threads)
    corpus = bench.train_file("hu")
    for name in bench.peers(_MODELS):
        kind = "AutoModelForSeq2SeqLM" if "t5" in name else "AutoModelForMaskedLM"
        original = getattr(transformers, kind).from_pretrained(_MODELS[name])
        old = hf_unigram.load(_MODELS[name])
        new = hf_unigram.extend(old, corpus, len(old) + _ADDED)
        hungarian, english = _held_out(bench, "hu", new), _held_out(bench, "en", old)
        started = _cpu_seconds()
        fitted = hf_unigram.carry_model(original, old, new, corpus)
        seconds = _cpu_seconds() - started
        for method in ["Ours", "Mean", *bench.peers(["FOCUS"])]:
            model = fitted
            if method != "Ours":
                started = _cpu_seconds()
                model = _by_peer(method, fitted, old, new, bench)
                seconds = _cpu_seconds() - started
            with torch.no_grad():
                loss = torch.nn.functional.cross_entropy(*_filled_in(model, new, hungarian))
                share = _filled_in(model, new, english)[0].softmax(1)[:, len(old) :].sum(1).mean()
            values = {
                "Loss on hu": f"{loss:.2f}",
                "New pieces' share on en": f"{share:.2%}",
                "CPU time, s": f"{seconds:.0f}",
            }
            yield Row("new-rows", {"Model": name, "New rows": method}, values)


def _cpu_seconds() -> float:
    """Of this process and its children, since FOCUS tokenizes in a child."""
    return sum(os.times()[:4])


def _held_out(bench: Bench, corpus: str, tokenizer: UnigramModel) -> torch.Tensor:
    rows = tokenizer.encode_batch(bench.test_file(corpus).read_text("utf-8").split("\n"))
    rows = [row[:_LENGTH] for row in rows if len(row) >= _LENGTH]
    return torch.tensor(rows[:: len(rows) // _TEXTS][:_TEXTS])


def _filled_in(model: Any, tokenizer: UnigramModel, ids: torch.Tensor) -> tuple[Any, Any]:
    """Logits and answers for hidden tokens, in the form that the model was pretrained on."""
    vocabulary, logits, answers = tokenizer.get_vocab(), [], []
    for row in ids.tolist():
        if model.config.is_encoder_decoder:
            target = []
            for number, start in reversed(list(enumerate(_GAPS))):
                sentinel = vocabulary[f"<extra_id_{number}>"]
                target[:0] = [sentinel, *row[start : start + _SPAN]]
                row[start : start + _SPAN] = [sentinel]
            inputs, labels = torch.tensor([[*row, vocabulary["</s>"]]]), torch.tensor([target])
            hidden = torch.arange(len(target)) % (_SPAN + 1) > 0
            logits.append(model(inputs, labels=labels).logits[0, hidden])
            answers.append(labels[0, hidden])
        else:
            framed = torch.tensor([vocabulary["<s>"], *row, vocabulary["</s>"]])
            hidden = torch.arange(len(framed)) % 7 == 3
            states = model.roberta(framed.masked_fill(hidden, vocabulary["<mask>"])[None])[0]
            logits.append(states[0, hidden])
            answers.append(framed[hidden])
    joined = torch.cat(logits)
    return joined if model.config.is_encoder_decoder else model.lm_head(joined), torch.cat(answers)


def _by_peer(method: str, fitted: Any, old: UnigramModel, new: UnigramModel, bench: Bench) -> Any:
    """The same model with other new rows. Its tables and biases are treated as one wide table."""
    model = copy.deepcopy(fitted)
    tables = [p.data.view(len(new), -1) for p in model.parameters() if len(p) == len(new)]
    source = torch.cat([table[: len(old)] for table in tables], 1)
    if method == "Mean":
        cuts = map(old.vocabulary.backend.model.tokenize, new.pieces[len(old) :])
        rows = torch.stack([source[[token.id for token in cut]].mean(0) for cut in cuts])
    else:
        from deepfocus import FOCUS

        target, origin = (
            transformers.AutoTokenizer.from_pretrained(side.save_pretrained(bench.work / name))
            for side, name in ((new, "focus-new"), (old, "focus-old"))
        )
        corpus = str(bench.train_file("hu"))
        rows = FOCUS(
            target, origin, source, target_training_data_path=corpus, processes=bench.threads
        )[len(old) :]
    for table, part in zip(tables, rows.split([t.shape[1] for t in tables], 1), strict=True):
        table[len(old) :] = part
    return model
