"""`trim` and `extend`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import hf_unigram
from hf_unigram.atomic import check_writable
from hf_unigram.cli.parameters import Files, Output, Sources, named_sources, with_options
from hf_unigram.cli.training import summarise
from hf_unigram.errors import UnigramError
from hf_unigram.options import ExtendOptions, TrimOptions

Tokenizer = Annotated[str, Argument(help="A Unigram tokenizer: a folder, a file or a Hub id.")]
Size = Annotated[int, Option(help="The size of the result, everything included.")]
Weights = Annotated[
    str | None, Option("--model", help="A transformers model to carry across and save too.")
]


@with_options(TrimOptions)
def trim(
    tokenizer: Tokenizer,
    vocab_size: Size,
    output: Output,
    files: Files = None,
    model: Weights = None,
    source: Sources = None,
    **options: Any,
) -> None:
    """Keep the pieces that a corpus needs or, without one, the best scored."""
    _edit(
        hf_unigram.trim,
        tokenizer,
        model,
        output,
        vocab_size=vocab_size,
        files=files,
        sources=named_sources(source),
        **options,
    )


@with_options(ExtendOptions)
def extend(
    tokenizer: Tokenizer,
    vocab_size: Size,
    output: Output,
    files: Files = None,
    model: Weights = None,
    source: Sources = None,
    **options: Any,
) -> None:
    """Add the pieces that help most on a corpus. Old ids stay."""
    _edit(
        hf_unigram.extend,
        tokenizer,
        model,
        output,
        vocab_size=vocab_size,
        files=files,
        sources=named_sources(source),
        **options,
    )


def _edit(
    edit: Callable[..., Any], tokenizer: str, model: str | None, output: Path, **arguments: Any
) -> None:
    from hf_unigram.integrations.embeddings import carry_model, open_model, save_with_model

    started = time.perf_counter()
    check_writable(output, folder=True)
    for source in map(Path, filter(None, (tokenizer, model))):
        is_folder_file = source.name == "tokenizer.json"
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
