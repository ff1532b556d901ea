"""Writing a model out: as a folder with its card, or as a SentencePiece file."""

import logging
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

from hf_unigram.base.atomic import StrPath, staged_file, staged_folder, write_files
from hf_unigram.base.errors import UnigramError, warn
from hf_unigram.formats.card import model_card
from hf_unigram.formats.folder import (
    CARD,
    CONFIG,
    OPTIONAL_FILES,
    RECORD_KEY,
    config_text,
    is_generated,
    read_json,
    tokenizer_files,
)
from hf_unigram.runtime.bundle import Bundle

logger = logging.getLogger(__name__)


def save_pretrained(model: Bundle, folder: StrPath) -> Path:
    target, files = Path(folder), tokenizer_files(model)
    _write_with_card(model, target, files)
    warn_of_leftovers(folder, files, lambda name: (target / name).exists())
    return target


def save_card(model: Bundle, folder: StrPath) -> None:
    """Bring a saved tokenizer's card up to date, and change nothing else."""
    config = read_json(Path(folder, CONFIG))
    config[RECORD_KEY] |= model.record
    _write_with_card(model, Path(folder), {CONFIG: config_text(config)})


def warn_of_leftovers(
    place: object, written: Container[str], exists: Callable[[str], bool]
) -> None:
    for name in OPTIONAL_FILES:
        if name not in written and exists(name):
            warn(f"{place} still holds {name}, which is read too; delete it if it is out of date")


def _write_with_card(model: Bundle, target: Path, files: dict[str, str]) -> None:
    if not (target / CARD).exists() or is_generated((target / CARD).read_text("utf-8", "replace")):
        files[CARD] = model_card(model)
    else:
        logger.info("Keeping %s, which someone else wrote or changed", target / CARD)
    with staged_folder(target) as stage:
        write_files(stage, files)


def convert(source: Any, destination: StrPath) -> Path:
    """Write anything that `load` opens as NAME.model, for SentencePiece, or else as a folder."""
    from hf_unigram.formats.loading import load

    target = Path(destination)
    if target.suffix.lower() == ".json":
        raise UnigramError(f"give a folder, not {target.name}: a tokenizer is several files")
    model = load(source)
    if target.suffix.lower() != ".model":
        return save_pretrained(model, target)
    from hf_unigram.formats.sentencepiece_export import sentencepiece_bytes

    content = sentencepiece_bytes(model)
    with staged_file(target) as staged:
        staged.write_bytes(content)
    return target
