"""`trim` and `extend`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hf_unigram
from hf_unigram.base.atomic import check_writable
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import ExtendOptions, TrimOptions
from hf_unigram.cli import parameters
from hf_unigram.cli.training import summarise

_tokenizer = click.argument("tokenizer", metavar="MODEL")
_size = click.option(
    "--vocab-size", type=int, required=True, help="The size of the result, everything included."
)
_model = click.option("--model", help="A transformers model to carry across and save too.")


@parameters.command(TrimOptions)
@_tokenizer
@parameters.files
@_size
@parameters.output()
@_model
@parameters.sources
def trim(**arguments: Any) -> None:
    """Keep the pieces that a corpus needs or, without one, the best scored."""
    _edit(hf_unigram.trim, **arguments)


@parameters.command(ExtendOptions)
@_tokenizer
@parameters.files
@_size
@parameters.output()
@_model
@parameters.sources
def extend(**arguments: Any) -> None:
    """Add the pieces that help most on a corpus. Old ids stay."""
    _edit(hf_unigram.extend, **arguments)


def _edit(
    edit: Callable[..., Any], tokenizer: str, model: str | None, output: Path, **arguments: Any
) -> None:
    from hf_unigram.formats.loading import MAIN_FILES
    from hf_unigram.hf.transformers.embeddings import carry_model, open_model, save_with_model

    started = time.perf_counter()
    check_writable(output, folder=True)
    for source in map(Path, filter(None, (tokenizer, model))):
        is_folder_file = source.name in MAIN_FILES
        if output.resolve() == (source.parent if is_folder_file else source).resolve():
            raise UnigramError(
                f"{output} is the source; choose another output, so that it stays as it is"
            )
    old = hf_unigram.load(tokenizer)
    weights = None if model is None else open_model(model)
    new = edit(old, **arguments)
    if weights is None:
        new.save_pretrained(output)
    else:
        save_with_model(new, carry_model(weights, old, new), output)
    summarise([new], output, started)
