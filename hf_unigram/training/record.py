"""What a model's card tells of the run that made it."""

from dataclasses import fields
from typing import Any

from hf_unigram.base.options import PieceOptions, PipelineOptions, PruneOptions
from hf_unigram.text.steps import Json
from hf_unigram.training.loop import Fit
from hf_unigram.training.rules import Rules
from hf_unigram.training.text import TrainingText


def record(
    text: TrainingText,
    fit: Fit,
    rules: Rules,
    options: PruneOptions,
    own_pipeline: bool = False,
    **settings: Any,
) -> Json:
    groups = (PruneOptions, PieceOptions, *[PipelineOptions] * own_pipeline)
    for field in (field for group in groups for field in fields(group)):
        value = getattr(options, field.name, None)
        if value is not None and value != ():
            settings[field.name] = _shown(field.name, value)
    settings["character_coverage"] = rules.coverage
    if isinstance(options, PieceOptions):
        settings["boundaries"] = rules.pieces.boundaries
        settings["max_piece_length"] = rules.pieces.max_length
        if rules.pieces.boundaries != "phrase":
            del settings["max_phrase_words"]
    corpus = dict(text.statistics)
    if fit.tokens:
        corpus["bytes_a_token"] = round(text.size / (fit.tokens * text.unit), 3)
    return {"options": settings, "corpus": corpus}


def _shown(name: str, value: Any) -> Any:
    """Lists of pieces are a user's text, so only their sizes show. Steps are in tokenizer.json."""
    if name in ("normalizer", "pre_tokenizer", "chat_template"):
        return "custom"
    return len(value) if isinstance(value, tuple) else value
