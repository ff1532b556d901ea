"""`demo`: a first tokenizer, from text that every Python has."""

import shlex
import sysconfig
import time
from pathlib import Path

import hf_unigram
from hf_unigram.base.atomic import check_writable
from hf_unigram.base.errors import printable
from hf_unigram.cli import parameters
from hf_unigram.cli.display import console, logger
from hf_unigram.cli.explain import coloured
from hf_unigram.cli.training import summarise

_SENTENCE = "The tokenizer splits unhashable dictionaries into reusable subwords."


@parameters.command()
@parameters.output(default="demo-tokenizer")
def demo(output: Path) -> None:
    """Train a small tokenizer on Python's own library and documentation."""
    started, library = time.perf_counter(), Path(sysconfig.get_path("stdlib"))
    check_writable(output, folder=True)
    logger.info("Training on Python's standard library and its documentation")
    files = [*library.glob("*.py"), *library.glob("pydoc_data/*.py")]
    model = hf_unigram.train(files=files, vocab_size=8_000)
    summarise([model], model.save_pretrained(output), started)

    screen, folder = console(), printable(shlex.quote(str(output)))
    screen.print(f"\n{_SENTENCE}")
    screen.print(coloured(model.tokenize(_SENTENCE)))
    screen.print(
        f"\nTry next:\n  hf-unigram explain {folder} 'unbelievably fast'\n"
        "  hf-unigram train YOUR_TEXT.txt --vocab-size 32000 --output my-tokenizer\n"
        f"  In Python: transformers.AutoTokenizer.from_pretrained({str(output)!r})",
        soft_wrap=True,
    )
