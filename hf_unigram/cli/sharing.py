"""`convert` and `push`."""

from typing import Any

import click

import hf_unigram
from hf_unigram.cli import parameters
from hf_unigram.cli.display import logger


@parameters.command()
@parameters.model
@click.argument("destination")
def convert(model: str, destination: str) -> None:
    """Write a tokenizer in another format.

    DESTINATION is NAME.model or NAME.vocab for SentencePiece, tokens.txt for icefall and sherpa,
    NAME.gguf for llama.cpp, or else a folder. A model's GGUF file keeps its weights.
    """
    logger.info("Saved %s", hf_unigram.convert(model, destination))


@parameters.command()
@parameters.model
@click.argument("repo_id")
@click.option("--private", is_flag=True, default=None, help="Create the repository as private.")
@click.option("--revision", help="The branch to commit to.")
@click.option("--token", help="By default, HF_TOKEN or your saved login.")
@click.option("--commit-message")
def push(model: str, repo_id: str, **options: Any) -> None:
    """Upload a tokenizer and its card to the Hub, as USER/NAME."""
    loaded = hf_unigram.load(model, token=options["token"])
    logger.info("Pushed %s", loaded.push_to_hub(repo_id, **options))
