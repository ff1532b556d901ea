"""SuperBPE (arXiv 2503.13423) on stock tokenizers: BPE within words, and then across them.

BpeTrainer cannot resume from given merges. So each token of the first stage is spelled as one
character, a second BPE is trained on those texts, and its merges are appended to the first's.
Run as a script, to be timed, it trains both stages: JOB_JSON VOCAB_SIZE.
"""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tokenizers import Tokenizer, models, trainers

from hf_unigram.evaluation.peers import PeerJob, train_tokenizers

_FIRST_LETTER = 0x10000  # a million code points follow, with no surrogate among them
_SPARE_MERGES = 1.05  # some merges spell a token that exists already
# No merge of the first stage joins a space to the character before it, unless that is a space too.
_WORD = re.compile(" *[^ ]+| +")


def truncated(spec: dict, size: int) -> dict:
    """The BPE that its trainer would have given at a smaller size."""
    vocab = {token: number for token, number in spec["model"]["vocab"].items() if number < size}
    merges = [pair for pair in spec["model"]["merges"] if {*pair, "".join(pair)} <= vocab.keys()]
    return spec | {"model": spec["model"] | {"vocab": vocab, "merges": merges}}


def across_words(within_words: dict, texts: Iterable[str], size: int) -> dict:
    """Continue a BPE tokenizer.json up to `size` tokens, with no limit on what a token spans."""
    unsplit = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": False}
    spec = within_words | {"pre_tokenizer": unsplit}
    vocab = dict(spec["model"]["vocab"])
    merges = dict.fromkeys(map(tuple, spec["model"]["merges"]))
    token_of = {_FIRST_LETTER + number: token for token, number in vocab.items()}

    second = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(
        vocab_size=round(size * _SPARE_MERGES),
        initial_alphabet=list(map(chr, token_of)),
        show_progress=False,
    )
    second.train_from_iterator(_spelled(spec, texts), trainer)
    for pair in json.loads(second.to_str())["model"]["merges"]:
        if len(vocab) == size:
            break
        left, right = (part.translate(token_of) for part in pair)
        merges[left, right] = None
        vocab.setdefault(left + right, len(vocab))
    return spec | {"model": spec["model"] | {"vocab": vocab, "merges": list(merges)}}


def _spelled(spec: dict, texts: Iterable[str]) -> Iterator[str]:
    """Each text with a character for each token. A distinct word is encoded once."""
    model = Tokenizer.from_str(json.dumps(spec)).model
    known: dict[str, str] = {}
    for text in texts:
        words = _WORD.findall(" " + text.removeprefix(" "))
        for word in set(words).difference(known):
            tokens = model.tokenize(word.replace(" ", "▁"))
            known[word] = "".join(chr(_FIRST_LETTER + token.id) for token in tokens)
        yield "".join(map(known.__getitem__, words))


if __name__ == "__main__":
    job = PeerJob(**json.loads(sys.argv[1]))
    Path(job.folder).mkdir(parents=True, exist_ok=True)
    train_tokenizers(job)
    whole = across_words(json.loads(job.result.read_bytes()), job.texts(), int(sys.argv[2]))
    job.result.write_text(json.dumps(whole), "utf-8")
