"""Other people's checkpoints, opened by transformers.

A model's tokenizer class rebuilds the pipeline, shifts ids and adds tokens that only its settings
list. People run the model with the result, so that is the tokenizer, whatever its files say.
"""

from pathlib import Path
from typing import Any

from hf_unigram.base.errors import UnigramError, first_line, warn
from hf_unigram.base.redaction import redact
from hf_unigram.base.threads import importing


def auto_tokenizer(source: str, revision: str | None = None, token: str | None = None) -> Any:
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(
            source, revision=revision, token=token, trust_remote_code=False
        )
    except Exception as error:  # each tokenizer class fails in its own way
        raise UnigramError(
            f"AutoTokenizer cannot load {source} ({redact(first_line(error))}); "
            "load it yourself, and pass the tokenizer"
        ) from None
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise UnigramError(
            f"{source} loads as {type(tokenizer).__name__}, which no tokenizer.json can express; "
            "give its .model file for that file's own ids"
        )
    return tokenizer


def warn_if_overridden(folder: Path) -> None:
    """For some model types, such as qwen2, AutoTokenizer ignores the class that we saved."""
    if not (folder / "config.json").is_file():
        return
    with importing:
        from transformers import PreTrainedTokenizerFast
    try:
        loaded = type(auto_tokenizer(str(folder)))
    except UnigramError:
        outcome = "cannot load this tokenizer"
    else:
        if loaded is PreTrainedTokenizerFast:
            return
        outcome = f"loads this tokenizer as {loaded.__name__}, which may give other ids"
    warn(
        f"with the config.json in {folder}, AutoTokenizer {outcome}; "
        f"load it with PreTrainedTokenizerFast.from_pretrained({str(folder)!r})"
    )
