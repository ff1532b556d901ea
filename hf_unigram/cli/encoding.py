"""`encode` and `decode`: a row in, a row out, as they come."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import hf_unigram
from hf_unigram.atomic import staged_file
from hf_unigram.cli.display import printable
from hf_unigram.cli.parameters import Files, Model, with_options
from hf_unigram.errors import UnigramError
from hf_unigram.options import EncodeOptions, Options

Destination = Annotated[
    Path | None, Option("--output", "-o", help="A file in place of standard output.")
]


@with_options(EncodeOptions)
def encode(
    model: Model,
    files: Files = None,
    pieces: Annotated[
        bool, Option("--pieces", help="Write JSON lists of pieces, not ids.")
    ] = False,
    nbest: Annotated[
        int | None, Option(help="Write the N best segmentations, with scores, as JSON.")
    ] = None,
    alpha: Annotated[
        float | None, Option(help="Sample, with probability proportional to P^alpha.")
    ] = None,
    nbest_size: Annotated[int | None, Option(help="Sample from the N best only.")] = None,
    seed: Annotated[int | None, Option(help="Make sampling repeatable.")] = None,
    add_special_tokens: Annotated[
        bool, Option("--add-special-tokens", help="Apply the template.")
    ] = False,
    output: Destination = None,
    **options: Any,
) -> None:
    """Turn each text into ids or pieces. An output named NAME.parquet is written as Parquet."""
    from hf_unigram.integrations import streams

    settings, loaded = EncodeOptions.parse(options), hf_unigram.load(model)
    batches = streams.read_texts(files, settings)
    to_parquet = output is not None and output.suffix.lower() == ".parquet"
    if nbest is not None:
        if to_parquet or add_special_tokens or alpha is not None:
            raise UnigramError(
                "--nbest writes JSON lines, and takes no template or sampling; drop one"
            )
        _write(streams.nbest_lines(loaded, batches, nbest), output)
        return
    encoded = streams.encode_batches(
        loaded, batches, settings.workers, add_special_tokens, alpha, nbest_size, seed
    )
    if output is not None and to_parquet:
        streams.write_parquet(loaded, encoded, output, pieces)
    else:
        _write(streams.token_lines(loaded, encoded, pieces), output)


@with_options(Options)
def decode(
    model: Model,
    files: Files = None,
    skip_special_tokens: Annotated[
        bool, Option("--skip-special-tokens", help="Leave them out.")
    ] = False,
    output: Destination = None,
) -> None:
    """Turn what encode wrote back into text, a text a line."""
    from hf_unigram.integrations.streams import decoded_lines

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
