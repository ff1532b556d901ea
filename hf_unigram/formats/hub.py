"""Pushing to the Hub: what saving writes, in one commit."""

import logging

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, hf_hub_url
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    get_session,
    hf_raise_for_status,
)

from hf_unigram.base.errors import UnigramError, raise_alone, warn
from hf_unigram.formats.card import model_card
from hf_unigram.formats.download import hub_reason, hub_status
from hf_unigram.formats.folder import CARD, is_generated, tokenizer_files
from hf_unigram.formats.leftovers import leftovers
from hf_unigram.runtime.bundle import Bundle

logger = logging.getLogger(__name__)


def push_to_hub(
    model: Bundle,
    repo_id: str,
    private: bool | None,
    revision: str | None,
    token: str | None,
    commit_message: str | None,
) -> str:
    api = HfApi(token=token)
    try:
        repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
        if private:
            _check_private(api, repo_id)
        if revision and not revision.startswith("refs/pr/"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        files = tokenizer_files(model)
        card = _fetch(api, repo_id, CARD, revision).decode(errors="replace")
        if not card.strip() or is_generated(card):
            files[CARD] = model_card(model, repo_id)
        else:
            logger.info("Keeping the card of %s, which someone else wrote or changed", repo_id)
        present = api.list_repo_files(repo_id, revision=revision)
        stale = leftovers(model, files, present, lambda name: _fetch(api, repo_id, name, revision))
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, text.encode()) for name, text in files.items()),
            *(CommitOperationDelete(name) for name in stale),
        ]
        message = commit_message or "Upload tokenizer"
        commit = api.create_commit(repo_id, operations, commit_message=message, revision=revision)
    except UnigramError:
        raise
    except Exception as error:  # the client lets its HTTP library's own errors through
        raise_alone(
            UnigramError(f"could not push to {repo_id} ({hub_reason(error)}){_advice(error)}")
        )
    if stale:
        warn(
            f"removed an earlier tokenizer's {', '.join(stale)} from {repo_id}; "
            "the repository's history still has what was there"
        )
    return str(commit.commit_url)


def _check_private(api: HfApi, repo_id: str) -> None:
    """Asking for a private repository does nothing to one that exists."""
    if api.model_info(repo_id).private is False:
        raise UnigramError(
            f"{repo_id} exists and is public; make it private, or choose another name"
        )


def _fetch(api: HfApi, repo_id: str, name: str, revision: str | None) -> bytes:
    """A file's content, past any cache; empty if there is none."""
    url = hf_hub_url(repo_id, name, revision=revision, endpoint=api.endpoint)
    headers = build_hf_headers(token=api.token)
    reply = get_session().get(url, headers=headers, timeout=30)
    if reply.status_code == 404:
        return b""
    hf_raise_for_status(reply)
    return reply.content


def _advice(error: Exception) -> str:
    """A 403 may be about a quota as well as a token, and the Hub's own words say which."""
    status = hub_status(error)
    if status == 401:
        return "; run `hf auth login`, or set HF_TOKEN to a write token"
    if status == 429 or status >= 500:
        return "; try again later"
    return "" if status else "; check the name, your login and your connection"
