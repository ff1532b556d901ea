"""Other libraries' trainers, set to the rules that ours follows, for comparison only.

Each gets every line, no normalisation, byte fallback, four special tokens and the same total
size. Run as a module, with a job in JSON, so that a peer's time and memory are its own.
"""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

SPECIAL_TOKENS = ["<unk>", "<pad>", "<s>", "</s>"]
# The trainers slow down or overflow on whole documents, so those are cut at a lone space, which
# the prefix space puts back.
_PASSAGE = re.compile(r"(.{1000,}?\S) (?=\S)|(.+)", re.DOTALL)


@dataclass(frozen=True)
class PeerJob:
    peer: str  # "sentencepiece", "unigram-trainer" or "bpe-trainer"
    corpus: str  # a text a line, or documents in a .jsonl file
    folder: str
    vocab_size: int
    threads: int
    boundaries: str = "space"  # or "script"; for SentencePiece, also "phrase"
    space_runs: bool = False  # may a run of spaces be a piece, as indented code needs?
    max_piece_length: int = 16

    @property
    def result(self) -> Path:
        name = "spiece.model" if self.peer == "sentencepiece" else "tokenizer.json"
        return Path(self.folder, name)

    @property
    def json(self) -> str:
        return json.dumps(asdict(self))

    @property
    def command(self) -> list[str]:
        return [sys.executable, "-m", __name__, self.json]

    @property
    def has_documents(self) -> bool:
        return self.corpus.endswith(".jsonl")

    def texts(self) -> Iterator[str]:
        with open(self.corpus, encoding="utf-8", newline="\n") as lines:
            for line in lines:
                if self.has_documents:
                    yield from map("".join, _PASSAGE.findall(json.loads(line)["text"]))
                else:
                    yield line.removesuffix("\n")


def train_sentencepiece(job: PeerJob) -> None:
    import sentencepiece

    source = {"sentence_iterator": job.texts()} if job.has_documents else {"input": [job.corpus]}
    sentencepiece.SentencePieceTrainer.train(
        **source,
        model_prefix=str(job.result.with_suffix("")),
        vocab_size=job.vocab_size,
        hard_vocab_limit=False,
        pad_id=3,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        character_coverage=0.99995,
        max_sentence_length=1 << 20,
        max_sentencepiece_length=job.max_piece_length,
        split_by_whitespace=job.boundaries != "phrase",
        split_by_unicode_script=job.boundaries == "script",
        split_by_number=job.boundaries == "script",
        allow_whitespace_only_pieces=job.space_runs,
        num_threads=job.threads,
        minloglevel=2,
    )


def train_tokenizers(job: PeerJob) -> None:
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

    reserved = SPECIAL_TOKENS + [f"<0x{byte:02X}>" for byte in range(256)]
    shared = {"vocab_size": job.vocab_size, "special_tokens": reserved, "show_progress": False}
    trainer: trainers.Trainer
    if job.peer == "bpe-trainer":
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>"))
        # This limit is exclusive.
        trainer = trainers.BpeTrainer(max_token_length=job.max_piece_length + 1, **shared)
    else:
        tokenizer = Tokenizer(models.Unigram())
        trainer = trainers.UnigramTrainer(
            unk_token="<unk>", max_piece_length=job.max_piece_length, **shared
        )
    splits: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.Metaspace(split=not job.space_runs)]
    if job.space_runs:
        splits.append(pre_tokenizers.Split(Regex("▁?[^▁]+|▁+(?![^▁])"), "isolated"))
    if job.boundaries == "script":
        splits.append(pre_tokenizers.Split(Regex(r"▁?[\p{L}\p{M}]+|▁?\p{N}+"), "isolated"))
    if job.has_documents:
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits)
        tokenizer.train_from_iterator(job.texts(), trainer)
    else:
        # Its file reader leaves the line ends on.
        line_ends = pre_tokenizers.CharDelimiterSplit("\n")
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([line_ends, *splits])
        tokenizer.train([job.corpus], trainer)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splits)
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )

    # The trainers know no byte fallback, so its pieces went in as special tokens.
    spec = json.loads(tokenizer.to_str())
    spec["added_tokens"] = spec["added_tokens"][: len(SPECIAL_TOKENS)]
    spec["model"]["byte_fallback"] = True
    job.result.write_text(json.dumps(spec), encoding="utf-8")


if __name__ == "__main__":
    requested = PeerJob(**json.loads(sys.argv[1]))
    Path(requested.folder).mkdir(parents=True, exist_ok=True)
    (train_sentencepiece if requested.peer == "sentencepiece" else train_tokenizers)(requested)
