"""Fetching a tokenizer's files from the Hub."""

from collections.abc import Sequence
from pathlib import Path

from hf_unigram.base.errors import MissingFileError, first_line
from hf_unigram.formats import folder


def download(
    repo_id: str, main_files: Sequence[str], revision: str | None, token: str | None
) -> Path:
    from huggingface_hub import errors, hf_hub_download

    def fetch(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(repo_id, name, revision=revision, token=token))
        except errors.EntryNotFoundError:
            return None

    try:
        main = next(filter(None, map(fetch, main_files)), None)
        if main is not None:
            for name in (folder.CONFIG, folder.SPECIAL_TOKENS_MAP, folder.CHAT_TEMPLATE):
                fetch(name)
            return main
        reason = "no tokenizer file could be fetched"
    except (OSError, errors.HFValidationError) as error:
        reason = first_line(error)
    raise MissingFileError(
        f"{repo_id} is neither a path nor a tokenizer that we can reach on the Hub ({reason}); "
        "check the name, your connection and your login"
    )
