"""Finding a tokenizer, wherever it is, and opening it."""

import json
import os
import re
from pathlib import Path
from typing import Any

from hf_unigram.base.errors import MissingFileError, UnigramError, WrongTypeError
from hf_unigram.formats import folder
from hf_unigram.formats.download import download
from hf_unigram.runtime.bundle import Bundle

MAIN_FILES = (folder.TOKENIZER, "spiece.model", "sentencepiece.bpe.model", "tokenizer.model")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_LIVE_SETTINGS = ("model_max_length", "padding_side", "truncation_side", "chat_template")


def load(source: Any, *, revision: str | None = None, token: str | None = None) -> Bundle:
    if isinstance(source, Bundle):
        return source
    if not isinstance(source, str | os.PathLike):
        return folder.from_spec(live_spec(source), _live_settings(source), "the tokenizer")
    path = locate(source, revision, token)
    if is_sentencepiece(path):
        settings = (path.with_name(name) for name in (folder.CONFIG, "config.json"))
        whole = Path(source).expanduser()
        if not whole.exists() or (whole.is_dir() and any(map(Path.exists, settings))):
            raise UnigramError(
                f"{source} has only {path.name}, whose ids its tokenizer class may shift; load it "
                "with AutoTokenizer and save it first, or give that file itself for its own ids"
            )
        from hf_unigram.formats.sentencepiece_import import read_sentencepiece

        return read_sentencepiece(path)
    return folder.read_folder(path)


def is_sentencepiece(path: Path) -> bool:
    return path.suffix.lower() != ".json"


def live_spec(tokenizer: Any) -> Any:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise WrongTypeError(
            f"expected a path, a Hub id or a tokenizer, not {type(tokenizer).__name__}"
        )
    return json.loads(backend.to_str())


def _live_settings(tokenizer: Any) -> Any:
    if not hasattr(tokenizer, "special_tokens_map"):
        return {}
    settings = {
        name: getattr(tokenizer, name) for name in _LIVE_SETTINGS if getattr(tokenizer, name)
    }
    extra = {"extra_special_tokens": list(map(str, tokenizer.extra_special_tokens))}
    return tokenizer.init_kwargs | settings | tokenizer.special_tokens_map | extra


def locate(source: Any, revision: str | None = None, token: str | None = None) -> Path:
    """The tokenizer's main file, downloaded if `source` is a Hub id."""
    path = Path(source).expanduser()
    if path.is_dir():
        for name in MAIN_FILES:
            if (path / name).exists():
                return path / name
        raise MissingFileError(f"{source} holds no {folder.TOKENIZER}; give the file or its folder")
    if path.exists():
        return path
    on_hub = isinstance(source, str) and _HUB_ID.fullmatch(source)
    if not on_hub or path.suffix in (".json", ".model"):
        raise MissingFileError(f"no tokenizer found at {source}; check the path")
    return download(source, MAIN_FILES, revision, token)
