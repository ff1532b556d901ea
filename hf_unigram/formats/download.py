"""Fetching a tokenizer's files from the Hub. A file is missing only if the Hub has said so."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hf_unigram.base.errors import MissingFileError, first_line
from hf_unigram.base.redaction import redact
from hf_unigram.formats import folder

_SETTINGS = (folder.CONFIG, folder.SPECIAL_TOKENS_MAP, folder.CHAT_TEMPLATE)


def download(
    repo_id: str, main_files: Sequence[str], revision: str | None, token: str | None
) -> Path:
    """The first of `main_files` that the repository has, with its settings beside it."""
    try:
        main = next(filter(None, map(_Repository(repo_id, revision, token).fetch, main_files)))
    except Exception as error:  # the client lets its HTTP library's own errors through
        reason = "it has no tokenizer" if isinstance(error, StopIteration) else hub_reason(error)
        raise MissingFileError(
            f"{repo_id} is neither a path nor a tokenizer that we can reach on the Hub ({reason}); "
            "check the name, your connection and your login"
        ) from None
    # The cache names a folder for its commit. A push in between must not mix two tokenizers.
    same_commit = _Repository(repo_id, main.parent.name, token)
    for name in _SETTINGS:
        try:
            if same_commit.fetch(name) is None:
                _remember_missing(main.parent, name)
        except Exception as error:
            raise MissingFileError(
                f"{name} of {repo_id} could not be fetched ({hub_reason(error)}), and it may set "
                "special tokens or a chat template; try again once the Hub can be reached"
            ) from None
    return main


def _remember_missing(snapshot: Path, name: str) -> None:
    """For loading offline. The client does this itself, unless a mirror's 404 names no commit."""
    marker = snapshot.parent.with_name(".no_exist") / snapshot.name / name
    with suppress(OSError):  # the cache may be read-only
        marker.parent.mkdir(parents=True, exist_ok=True)
        marker.touch()


def hub_reason(error: BaseException) -> str:
    """The status and the Hub's own words, if it answered; else the client's."""
    from http.client import responses

    answer = _hub_answer(error)
    if answer is None:
        return first_line(error.__cause__ or error)
    status = answer.response.status_code
    words = getattr(answer, "server_message", None) or responses.get(status, "")
    return f"{status}: {redact(' '.join(words.split()))[:500]}"


def hub_status(error: BaseException) -> int:
    """The HTTP status behind an error, or 0 if there was no answer."""
    answer = _hub_answer(error)
    return 0 if answer is None else int(answer.response.status_code)


def _hub_answer(error: BaseException | None) -> Any:
    """The client wraps some HTTP errors in others of its own."""
    while error is not None and getattr(error, "response", None) is None:
        error = error.__cause__
    return error


@dataclass(frozen=True)
class _Repository:
    repo_id: str
    revision: str | None
    token: str | None

    def fetch(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            found = hf_hub_download(self.repo_id, name, revision=self.revision, token=self.token)
        except errors.EntryNotFoundError as error:  # also what an outage gives
            if hub_status(error) == 404 or self._known_to_lack(name):
                return None
            raise
        return Path(found)

    def _known_to_lack(self, name: str) -> bool:
        """Whether the cache remembers a 404, or has a list of the files without this one."""
        import huggingface_hub as hub

        if hasattr(hub, "get_cached_repo_tree"):  # older clients keep no such list
            with suppress(hub.errors.CachedRepoTreeNotFoundError):
                listed = hub.get_cached_repo_tree(self.repo_id, revision=self.revision)
                return all(file.path != name for file in listed)
        cached = hub.try_to_load_from_cache(self.repo_id, name, revision=self.revision)
        return cached is not None and not isinstance(cached, str)
