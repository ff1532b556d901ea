"""`trim` and `extend`."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import hf_unigram
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.options import CarryOptions, ExtendOptions, TrimOptions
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


@dataclasses.dataclass(kw_only=True)
class _ExtendAndCarryOptions(CarryOptions, ExtendOptions):
    pass


@parameters.command(_ExtendAndCarryOptions)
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
    from hf_unigram.corpus.mixing import Corpus
    from hf_unigram.hf.transformers import carrying
    from hf_unigram.hf.transformers.change import Change
    from hf_unigram.hf.transformers.model_configs import named_ids

    started = time.perf_counter()
    carrying.check_output(output, tokenizer, model)
    shared = {field.name for field in dataclasses.fields(CarryOptions)} & arguments.keys()
    settings = CarryOptions.parse({name: arguments[name] for name in shared})
    if arguments.pop("fit_steps", None) is not None and model is None:
        raise UnigramError("--fit-steps is about a model's new rows; give --model too")
    old = hf_unigram.load(tokenizer)
    if model is None:
        new = edit(old, **arguments)
        new.save_pretrained(output)
    else:
        original = carrying.open_original(model)
        named = [old.vocabulary.pieces[n] for n in sorted(named_ids(original.model, len(old)))]
        arguments["required_pieces"] += tuple(filter(old.vocabulary.learned.__contains__, named))
        new = edit(old, **arguments)
        corpus = Corpus(None, arguments["files"], arguments["sources"])
        carrying.carry(original, Change(old, new), corpus, output, settings)
    summarise([new], output, started)
