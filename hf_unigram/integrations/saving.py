"""Writing a model out: as a folder with its card, or as a SentencePiece file."""

import logging
from pathlib import Path
from typing import Any

from hf_unigram.atomic import StrPath, staged_file, staged_folder, write_files
from hf_unigram.errors import UnigramError, warn
from hf_unigram.formats.folder import CARD, SPECIAL_TOKENS_MAP, is_generated, tokenizer_files
from hf_unigram.integrations.card import model_card
from hf_unigram.model import UnigramModel

logger = logging.getLogger(__name__)


def save_pretrained(model: UnigramModel, folder: StrPath) -> Path:
    target = Path(folder)
    files = tokenizer_files(model)
    if not (target / CARD).exists() or is_generated((target / CARD).read_text("utf-8", "replace")):
        files[CARD] = model_card(model)
    else:
        logger.info("Keeping %s, which someone else wrote or changed", target / CARD)
    with staged_folder(target) as stage:
        write_files(stage, files)
    for name in (SPECIAL_TOKENS_MAP, "added_tokens.json"):
        if (target / name).exists():
            warn(
                f"transformers will also read {target / name}; if it is an older tokenizer's, delete it"
            )
    return target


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
