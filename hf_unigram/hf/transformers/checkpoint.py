"""A model's folder: its weights, and the files beside them that other libraries read."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import huggingface_hub
import transformers

from hf_unigram.base.errors import UnigramError, WrongTypeError, first_line
from hf_unigram.formats.folder import CONFIG, config_text, read_json
from hf_unigram.hf.transformers.model_configs import as_first_written

MODULES = "modules.json"  # the steps of a sentence-transformers model
_MODEL_CONFIG = "config.json"
_BESIDE = (MODULES, "*config*.json", "LICENSE*", "NOTICE*")
_WRITTEN_ANEW = ("generation_config.json", "adapter_config.json", CONFIG)
# The steps of sentence-transformers that never see a token id.
_BLIND_TO_IDS = {"Pooling", "WeightedLayerPooling", "Dense", "Normalize", "LayerNorm", "Dropout"}


@dataclass
class Checkpoint:
    model: Any
    source: str | None = None  # its path or Hub id, if it was not handed to us loaded
    companions: dict[str, Path] = field(default_factory=dict)  # by their names in the folder

    def save_as(self, model: Any, folder: Path) -> None:
        """Write `model` in this one's place, with the same files beside it."""
        with quietly():
            model.save_pretrained(folder)
        for name, file in self.companions.items():
            target = folder / name
            if name == _MODEL_CONFIG:
                config = as_first_written(read_json(target), read_json(file))
                target.write_text(config_text(config), "utf-8")
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)


def open_checkpoint(model: Any) -> Checkpoint:
    if isinstance(model, transformers.PreTrainedModel):
        return Checkpoint(model)
    if not isinstance(model, str | os.PathLike):
        raise WrongTypeError(
            f"expected a transformers model, not {type(model).__name__}; "
            "save it, and give its folder"
        )
    source = os.path.expanduser(model)
    try:
        with quietly():
            companions = _companions(source)
        return Checkpoint(open_model(source), source, companions)
    except UnigramError:
        raise
    except Exception as error:  # safetensors and the Hub's client raise errors of their own
        raise UnigramError(f"cannot load the model {model}: {first_line(error)}") from None


def open_model(source: str) -> Any:
    """The model with the head that it was saved with."""
    with quietly():
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        kind = getattr(transformers, (config.architectures or ["AutoModel"])[0])
        return kind.from_pretrained(source, dtype="auto")


@contextmanager
def quietly() -> Iterator[None]:
    """Without the bars and notes of transformers, which would repeat for each copy that we load."""
    log = transformers.logging
    verbosity, bars = log.get_verbosity(), log.is_progress_bar_enabled()
    log.set_verbosity_error()
    log.disable_progress_bar()
    try:
        yield
    finally:
        log.set_verbosity(verbosity)
        if bars:
            log.enable_progress_bar()


def _companions(source: str) -> dict[str, Path]:
    root = _fetched(source, list(_BESIDE))
    files = [file for pattern in _BESIDE for file in root.glob(pattern)]
    files = [file for file in files if file.name not in _WRITTEN_ANEW]
    if (root / MODULES).exists():
        for folder in _module_folders(root / MODULES, source):
            files += (_fetched(source, [f"{folder}/*"]) / folder).rglob("*")
    return {file.relative_to(root).as_posix(): file for file in files if file.is_file()}


def _fetched(source: str, patterns: list[str]) -> Path:
    if Path(source).is_dir():
        return Path(source)
    return Path(huggingface_hub.snapshot_download(source, allow_patterns=patterns))


def _module_folders(listing: Path, source: str) -> Iterator[str]:
    for module in json.loads(listing.read_bytes()):
        kind, folder = module["type"].rpartition(".")[2], PurePosixPath(module["path"])
        if kind == "Transformer" and not folder.parts:
            continue
        if kind not in _BLIND_TO_IDS:
            raise UnigramError(
                f"the step {kind} in {source} may depend on token ids in a way that we cannot "
                "carry; only a Transformer at the top of the folder may"
            )
        if folder.is_absolute() or ".." in folder.parts or not folder.parts:
            raise UnigramError(f"{MODULES} of {source} must give {kind} a folder inside its own")
        yield str(folder)
