"""Writing a model out: as a folder, with its card."""

import itertools
import logging
import os
from collections.abc import Callable
from pathlib import Path

from hf_unigram.base.atomic import StrPath, check_writable, staged_folder, write_files
from hf_unigram.base.errors import warn
from hf_unigram.formats.auto_tokenizer import warn_if_overridden
from hf_unigram.formats.card import model_card
from hf_unigram.formats.folder import (
    CARD,
    CONFIG,
    NAMED_TEMPLATES,
    RECORD_KEY,
    config_text,
    is_generated,
    read_json,
    tokenizer_files,
)
from hf_unigram.formats.leftovers import leftovers
from hf_unigram.runtime.bundle import Bundle

logger = logging.getLogger(__name__)


def save_pretrained(
    model: Bundle, folder: StrPath, save_more: Callable[[Path], object] | None = None
) -> Path:
    """`save_more` writes further files, such as a model's weights. All are saved, or none."""
    check_writable(folder, folder=True)
    target, files = Path(folder), tokenizer_files(model)
    aside = {name: _unused_name(target / name) for name in _in_the_way(model, target, files)}
    with staged_folder(target, [(target / name, new) for name, new in aside.items()]) as stage:
        if save_more is not None:
            save_more(stage)
        write_files(stage, files | _card(model, target))
    for name, new in aside.items():
        warn(f"{target / name} belongs to an earlier tokenizer, so it is now {new.name}")
    warn_if_overridden(target)
    return target


def save_card(model: Bundle, folder: StrPath) -> None:
    """Bring a saved tokenizer's card up to date, and change nothing else."""
    config = read_json(Path(folder, CONFIG))
    config[RECORD_KEY] |= model.record
    with staged_folder(folder) as stage:
        write_files(stage, {CONFIG: config_text(config)} | _card(model, Path(folder)))


def _in_the_way(model: Bundle, target: Path, files: dict[str, str]) -> list[str]:
    """Leftovers, and chat templates that we would write over: people write those by hand."""
    paths = [*target.glob("*"), *target.glob(NAMED_TEMPLATES)]
    present = [path.relative_to(target).as_posix() for path in paths if path.is_file()]
    replaced = [
        name
        for name in present
        if name.endswith(".jinja") and name in files
        if (target / name).read_bytes() != files[name].encode()
    ]
    return leftovers(model, files, present, lambda name: (target / name).read_bytes()) + replaced


def _unused_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.old{number or ''}") for number in itertools.count())
    return next(name for name in names if not os.path.lexists(name))


def _card(model: Bundle, target: Path) -> dict[str, str]:
    if not (target / CARD).exists() or is_generated((target / CARD).read_text("utf-8", "replace")):
        return {CARD: model_card(model)}
    logger.info("Keeping %s, which someone else wrote or changed", target / CARD)
    return {}
