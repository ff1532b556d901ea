"""Small vocabularies against SentencePiece, code against BPE, and the speed of other pipelines."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

import hf_unigram
from hf_unigram.text.patterns import NAMED
from suites.bench import Bench, seconds
from suites.encoding import fresh
from suites.tables import Row

_SMALL = {"transcripts": (128, 256, 500), "protein": (100,)}
_SPEECH = {"pipeline": "sentencepiece", "byte_fallback": False, "preset": "none"}
_SIZE = 32_000
_OTHERS = {
    "NFKC, lowercase, Whitespace": (
        normalizers.Sequence([normalizers.NFKC(), normalizers.Lowercase()]),
        pre_tokenizers.Whitespace(),
    ),
    "Replace across words, Metaspace": (
        normalizers.Replace("New York", "NYC"),
        pre_tokenizers.Metaspace(),
    ),
    "ByteLevel": (None, pre_tokenizers.ByteLevel(add_prefix_space=False)),
    "A regex with lookbehind": (
        None,
        pre_tokenizers.Split(Regex(r"(?<=\p{Ll})\p{Lu}\p{Ll}*| ?\p{L}\p{Ll}*|\S"), "isolated"),
    ),
}


def run(bench: Bench) -> Iterator[Row]:
    yield from quality(bench)
    yield from speed(bench)


def quality(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(_SMALL):
        train, test = (small_texts(bench.data, corpus, part) for part in ("train", "test"))
        for size in _SMALL[corpus]:
            yield _small(bench, corpus, size, train, test)
    if bench.corpora(["files"]):
        yield _code(bench)


def small_texts(data: Path, corpus: str, part: str) -> list[str]:
    """Transcripts are every fifth line of en, in capitals and with no marks but apostrophes."""
    name = "en" if corpus == "transcripts" else corpus
    lines = (data / f"{name}.{part}.txt").read_text("utf-8").splitlines()
    if corpus != "transcripts":  # SentencePiece takes many minutes on all of it
        return lines[::12] if part == "train" else lines
    words = (re.findall(r"[A-Z]+(?:'[A-Z]+)?", line.upper()) for line in lines[::5])
    return [" ".join(line) for line in words if line]


def _small(bench: Bench, corpus: str, size: int, train: list[str], test: list[str]) -> Row:
    path = bench.work / f"{corpus}-{size}-small.model"
    if not path.exists():
        SentencePieceTrainer.train(
            sentence_iterator=iter(train),
            model_prefix=str(path.with_suffix("")),
            vocab_size=size,
            character_coverage=1,
            max_sentence_length=1 << 20,
            num_threads=bench.threads,
            minloglevel=2,
        )
    theirs = sum(map(len, SentencePieceProcessor(model_file=str(path)).encode(test)))
    values = {}
    for objective in ("likelihood", "compression"):
        options = _SPEECH | {"special_tokens": ["<unk>", "<s>", "</s>"], "objective": objective}
        ours = sum(map(len, hf_unigram.train(train, vocab_size=size, **options).encode_batch(test)))
        values[f"Tokens, {objective}"] = f"{ours / theirs - 1:+.2%}"
    return Row("small", {"Corpus": corpus, "Size": str(size)}, values)


def _files(bench: Bench, part: str) -> list[str]:
    with (bench.data / f"files.{part}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def _code(bench: Bench) -> Row:
    """Both are byte-complete, and BPE's tokens may be of any length."""
    train, test = _files(bench, "train"), _files(bench, "test")
    bpe = Tokenizer(models.BPE())
    in_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    cut = pre_tokenizers.Split(Regex(NAMED["llama3"]), "isolated")
    bpe.pre_tokenizer = pre_tokenizers.Sequence([cut, in_bytes])
    settings = {
        "vocab_size": _SIZE,
        "initial_alphabet": in_bytes.alphabet(),
        "show_progress": False,
    }
    bpe.train_from_iterator(train, trainers.BpeTrainer(**settings))
    ours = hf_unigram.train(
        train, vocab_size=_SIZE, split_pattern="llama3", objective="compression"
    )
    size = len("".join(test).encode())
    rates = [
        size / sum(map(len, rows)) for rows in (ours.encode_batch(test), bpe.encode_batch(test))
    ]
    values = {"Ours": f"{rates[0]:.3f} ({rates[0] / rates[1] - 1:+.2%})", "BPE": f"{rates[1]:.3f}"}
    return Row("code-pattern", {"Corpus": "files", "Size": f"{_SIZE:,}"}, values)


def speed(bench: Bench) -> Iterator[Row]:
    for corpus in bench.corpora(["en", "files"]):
        yield from _named(bench, corpus)
    for name in _OTHERS if bench.corpora(["de"]) else ():
        yield _other(bench, name, "de")


def _named(bench: Bench, corpus: str) -> Iterator[Row]:
    texts = pa.array(
        _files(bench, "train") if corpus == "files" else bench.head(corpus, 16_000_000)
    )

    def times(*flags: str) -> tuple[float, float]:
        training = bench.train(bench.train_file(corpus), _SIZE, *flags).seconds
        loaded = [fresh(bench.work / "ours") for _ in range(3)]
        return training, seconds(lambda: loaded.pop().encode_batch(texts, threads=bench.threads))

    default = times()
    for name in NAMED:
        ratios = (
            f"{ours / usual:.2f}"
            for ours, usual in zip(times("--split-pattern", name), default, strict=True)
        )
        yield Row(
            "named-patterns",
            {"Corpus": corpus, "Pattern": name},
            dict(zip(("Training", "Encoding"), ratios, strict=True)),
        )


def _other(bench: Bench, name: str, corpus: str) -> Row:
    """Both train in this process, so imports are left out."""
    path, theirs = str(bench.train_file(corpus)), Tokenizer(models.Unigram())
    theirs.normalizer, theirs.pre_tokenizer = normalizer, cut = _OTHERS[name]
    options = {"normalizer": normalizer, "pre_tokenizer": cut, "threads": bench.threads}
    our_training = seconds(lambda: hf_unigram.train(files=path, vocab_size=_SIZE, **options), 2)
    trainer = trainers.UnigramTrainer(vocab_size=_SIZE, show_progress=False)
    their_training = seconds(lambda: theirs.train([path], trainer), 1)
    model, texts = (
        hf_unigram.train(files=path, vocab_size=_SIZE, **options),
        bench.head(corpus, 4_000_000),
    )
    loaded = [fresh(model.save_pretrained(bench.work / "ours")) for _ in range(3)]
    backends = [Tokenizer.from_str(model.vocabulary.json) for _ in loaded]
    our_encoding = seconds(lambda: loaded.pop().encode_batch(texts, threads=bench.threads))
    their_encoding = seconds(lambda: [row.ids for row in backends.pop().encode_batch(texts)])
    values = {
        "Training": f"{their_training / our_training:.1f}",
        "Encoding": f"{their_encoding / our_encoding:.1f}",
    }
    return Row("other-pipelines", {"Pipeline": name}, values)
