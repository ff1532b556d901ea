"""`encode` and `decode`: a row in, a row out, as they come."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import hf_unigram
from hf_unigram.base.errors import printable
from hf_unigram.base.options import TokenOptions
from hf_unigram.cli import parameters


@parameters.command(TokenOptions)
@parameters.model
@parameters.files
@parameters.output(
    "A file in place of standard output: .bin, .npy, .arrow, .parquet, .jsonl or .txt.",
    required=False,
)
def encode(model: str, files: list[str] | None, output: Path | None, **options: Any) -> None:
    """Turn each text into ids or pieces."""
    from hf_unigram.api.encoding import encode_files, encode_lines

    files = files or (None if options["dataset"] else ["-"])
    if output is None:
        _show(encode_lines(model, files, **options))
    else:
        encode_files(model, files, output, **options)


@parameters.command()
@parameters.model
@parameters.files
@click.option("--skip-special-tokens", is_flag=True, help="Leave them out.")
@click.option("--spaced-pieces", is_flag=True, help="Read pieces with spaces between them.")
@parameters.output("A file in place of standard output: .txt or .jsonl.", required=False)
def decode(model: str, files: list[str] | None, output: Path | None, **options: Any) -> None:
    """Turn what encode wrote back into text, a text a line."""
    from hf_unigram.api.decoding import decode_lines
    from hf_unigram.formats.token_lines import JSON_LINES, output_format, write_lines

    as_json = output is not None and output_format(output, (".txt", *JSON_LINES)) in JSON_LINES
    lines = decode_lines(hf_unigram.load(model), files or ["-"], as_json=as_json, **options)
    if output is None:
        _show(lines)
    else:
        write_lines(output, lines)


def _show(blocks: Iterable[bytes]) -> None:
    for block in blocks:
        if sys.stdout.isatty():
            print("\n".join(map(printable, block.decode().split("\n"))), end="", flush=True)
        else:
            sys.stdout.buffer.write(block)
            sys.stdout.buffer.flush()
