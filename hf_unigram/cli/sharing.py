"""`convert` and `push`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import hf_unigram
from hf_unigram.cli.display import logger
from hf_unigram.cli.parameters import Model, with_options
from hf_unigram.options import Options


@with_options(Options)
def convert(
    source: Model,
    destination: Annotated[Path, Argument(help="NAME.model for SentencePiece, or else a folder.")],
) -> None:
    """Convert between tokenizer.json and SentencePiece, checking the ids."""
    logger.info("Saved %s", hf_unigram.convert(source, destination))


@with_options(Options)
def push(
    model: Model,
    repo_id: Annotated[str, Argument(help="USER/NAME on the Hub.")],
    private: Annotated[bool, Option("--private", help="Create the repository as private.")] = False,
    revision: Annotated[str | None, Option(help="The branch to commit to.")] = None,
    token: Annotated[str | None, Option(help="By default, HF_TOKEN or your saved login.")] = None,
    commit_message: str | None = None,
) -> None:
    """Upload a tokenizer and its card to the Hugging Face Hub."""
    url = hf_unigram.load(model, token=token).push_to_hub(
        repo_id,
        private=private or None,
        revision=revision,
        token=token,
        commit_message=commit_message,
    )
    logger.info("Pushed %s", url)
