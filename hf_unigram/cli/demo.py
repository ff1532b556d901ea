"""`demo`: a first tokenizer, from text that every Python has."""

import shlex
import time
from pathlib import Path

import hf_unigram
from hf_unigram.base.atomic import check_writable
from hf_unigram.base.errors import printable
from hf_unigram.cli import parameters
from hf_unigram.cli.display import console, logger
from hf_unigram.cli.explain import print_cut
from hf_unigram.cli.training import summarise

_SENTENCE = "If the object is not found in the dictionary, an exception is raised by the lookup."
_VOCAB_SIZE = 4_000
_HELD_OUT_ONE_IN = 10


@parameters.command()
@parameters.output(default="demo-tokenizer")
def demo(output: Path) -> None:
    """Train on Python's documentation, and show words, phrases and sampling."""
    started = time.perf_counter()
    check_writable(output, folder=True)
    logger.info("Training two tokenizers on Python's documentation")
    texts = _paragraphs()
    held_out = texts[::_HELD_OUT_ONE_IN]
    del texts[::_HELD_OUT_ONE_IN]
    words = hf_unigram.train(texts, vocab_size=_VOCAB_SIZE)
    phrases = hf_unigram.train(texts, vocab_size=_VOCAB_SIZE, boundaries="phrase")
    summarise([words], words.save_pretrained(output), started)

    screen, pieces = console(), words.pieces
    word_tokens, phrase_tokens = (
        sum(map(len, model.encode_batch(held_out))) for model in (words, phrases)
    )
    cuts = {
        "Words, the default": words.tokenize(_SENTENCE),
        "Phrases, with --boundaries phrase": phrases.tokenize(_SENTENCE),
        "A sampled cut, for subword regularisation": [
            pieces[number] for number in words.sample(_SENTENCE, alpha=0.3)
        ],
    }
    for title, cut in cuts.items():
        screen.print(f"\n{title}: {len(cut)} tokens", style="bold")
        print_cut(screen, cut)
    saving, folder = 1 - phrase_tokens / word_tokens, printable(shlex.quote(str(output)))
    screen.print(f"\nOn held-out paragraphs, phrases take {saving:.0%} fewer tokens.")
    screen.print(
        f"\nTry next:\n  hf-unigram explain {folder} 'unbelievably fast'\n"
        "  hf-unigram train YOUR_TEXT.txt --vocab-size 32000 --output my-tokenizer\n"
        f"  In Python: transformers.AutoTokenizer.from_pretrained({str(output)!r})",
        soft_wrap=True,
    )


def _paragraphs() -> list[str]:
    """Each once, since many are under several topics, and as one line."""
    from pydoc_data.topics import topics

    paragraphs = (part for topic in topics.values() for part in topic.split("\n\n"))
    return list(dict.fromkeys(" ".join(part.split()) for part in paragraphs))
