"""Finding a tokenizer, wherever it is, and opening it."""

import json
import os
import re
from pathlib import Path
from typing import Any

from hf_unigram.base.errors import MissingFileError, WrongTypeError
from hf_unigram.formats import folder
from hf_unigram.formats.auto_tokenizer import auto_tokenizer
from hf_unigram.formats.download import download
from hf_unigram.formats.settings import live_settings, portable_config, usual_roles
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.steps import Json

MAIN_FILES = (folder.TOKENIZER, "spiece.model", "sentencepiece.bpe.model", "tokenizer.model")
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SETTINGS_FILES = (folder.CONFIG, folder.SPECIAL_TOKENS_MAP, "config.json")


def load(source: Any, *, revision: str | None = None, token: str | None = None) -> Bundle:
    if isinstance(source, Bundle):
        return source
    if not isinstance(source, str | os.PathLike):
        return _from_live(source, "the tokenizer")
    path, given = locate(source, revision, token), Path(source).expanduser()

    def through_transformers() -> Bundle:
        if given.exists():
            return _from_live(auto_tokenizer(str(path.parent)), source)
        return _from_live(auto_tokenizer(str(source), revision, token), source)

    beside = [file for file in map(path.with_name, _SETTINGS_FILES) if file.exists()]
    is_checkpoint = bool(beside) or not given.exists()
    if is_sentencepiece(path):
        from hf_unigram.formats.sentencepiece_import import open_sentencepiece, read_sentencepiece

        if given.is_file() or not is_checkpoint:
            return read_sentencepiece(path)
        open_sentencepiece(path)  # transformers would take a damaged one for another format
        return through_transformers()
    backend = folder.read_backend(path)
    folder.check_unigram(backend, path)
    settings = folder.read_settings(path)
    is_checkpoint &= path.name == folder.TOKENIZER
    if is_checkpoint and not folder.is_self_contained(path, backend, settings):
        model = through_transformers()
    else:
        model = folder.from_backend(backend, settings, path)
        model.vocabulary.backend = backend
    model.edited_card = folder.edited_card(path)
    return model


def load_any(source: Any) -> Bundle | tuple[Json, Json]:
    """A Unigram tokenizer or, of any other kind, its tokenizer.json and its settings."""
    try:
        return load(source)
    except folder.NotUnigramError:
        if isinstance(source, str | os.PathLike):
            path = locate(source)
            if path.name == folder.TOKENIZER and not Path(source).expanduser().exists():
                source = auto_tokenizer(str(source))
            elif path.name in MAIN_FILES and any(
                path.with_name(n).exists() for n in _SETTINGS_FILES
            ):
                source = auto_tokenizer(str(path.parent))
            elif is_sentencepiece(path):
                raise
            else:
                source = folder.read_backend(path)
    spec = json.loads(live_backend(source).to_str())
    specials = [token["content"] for token in spec["added_tokens"] if token["special"]]
    settings = (
        live_settings(source) if hasattr(source, "special_tokens_map") else usual_roles(specials)
    )
    return spec, portable_config(settings)


def _from_live(tokenizer: Any, name: object) -> Bundle:
    settings = live_settings(tokenizer) if hasattr(tokenizer, "special_tokens_map") else {}
    return folder.from_backend(live_backend(tokenizer), settings, name)


def is_sentencepiece(path: Path) -> bool:
    return path.suffix.lower() != ".json"


def live_backend(tokenizer: Any) -> Any:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not hasattr(backend, "to_str"):
        raise WrongTypeError(
            f"expected a path, a Hub id or a tokenizer, not {type(tokenizer).__name__}"
        )
    return backend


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
