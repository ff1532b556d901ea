"""`encode` and `decode`: a row in, a row out, as they come."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import hf_unigram
from hf_unigram.base.atomic import staged_file
from hf_unigram.base.errors import UnigramError, printable
from hf_unigram.base.options import EncodeOptions
from hf_unigram.cli import parameters

_output = parameters.output("A file in place of standard output.", required=False)


@parameters.command(EncodeOptions)
@parameters.model
@parameters.files
@click.option("--pieces", is_flag=True, help="Write JSON lists of pieces, not ids.")
@click.option("--nbest", type=int, help="Write the N best segmentations, with scores, as JSON.")
@click.option("--alpha", type=float, help="Sample, with probability proportional to P^alpha.")
@click.option("--nbest-size", type=int, help="Sample from the N best only.")
@click.option("--seed", type=int, help="Make sampling repeatable.")
@click.option("--add-special-tokens", is_flag=True, help="Apply the template.")
@_output
def encode(
    model: str,
    files: list[str] | None,
    pieces: bool,
    nbest: int | None,
    add_special_tokens: bool,
    output: Path | None,
    **options: Any,
) -> None:
    """Turn each text into ids or pieces. An output named NAME.parquet is written as Parquet."""
    from hf_unigram.api import streams
    from hf_unigram.runtime.encoding import NO_TEMPLATE, Request
    from hf_unigram.runtime.sampler import Sampler

    sampler = Sampler.if_asked(*map(options.pop, ("alpha", "nbest_size", "seed")))
    settings, loaded = EncodeOptions.parse(options), hf_unigram.load(model)
    batches = streams.read_texts(files, settings)
    to_parquet = output is not None and output.suffix.lower() == ".parquet"
    if nbest is not None:
        if to_parquet or add_special_tokens or sampler:
            raise UnigramError(
                "--nbest writes JSON lines, and takes no template or sampling; drop one"
            )
        _write(streams.nbest_lines(loaded, batches, nbest), output)
        return
    template = loaded.vocabulary.template if add_special_tokens else NO_TEMPLATE
    encoded = streams.encode_batches(loaded, batches, Request(template, sampler, settings.workers))
    if output is not None and to_parquet:
        streams.write_parquet(loaded, encoded, output, pieces)
    else:
        _write(streams.token_lines(loaded, encoded, pieces), output)


@parameters.command()
@parameters.model
@parameters.files
@click.option("--skip-special-tokens", is_flag=True, help="Leave them out.")
@_output
def decode(
    model: str, files: list[str] | None, skip_special_tokens: bool, output: Path | None
) -> None:
    """Turn what encode wrote back into text, a text a line."""
    from hf_unigram.api.streams import decoded_lines

    _write(decoded_lines(hf_unigram.load(model), files, skip_special_tokens), output)


def _write(blocks: Iterable[bytes], output: Path | None) -> None:
    if output is not None:
        with staged_file(output) as staged, staged.open("wb") as file:
            file.writelines(blocks)
        return
    for block in blocks:
        if sys.stdout.isatty():
            print("\n".join(map(printable, block.decode().split("\n"))), end="", flush=True)
        else:
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
