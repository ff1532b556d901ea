"""What a model's card tells of the run that made it."""

from dataclasses import fields
from typing import Any

from hf_unigram.base.options import PieceOptions, PipelineOptions, PruneOptions
from hf_unigram.text.pipeline import Json
from hf_unigram.training.loop import Fit
from hf_unigram.training.text import TrainingText

_SHOWN = (*fields(PruneOptions), *fields(PieceOptions), *fields(PipelineOptions))


def record(text: TrainingText, fit: Fit, options: PruneOptions, **settings: Any) -> Json:
    for field in _SHOWN:
        value = getattr(options, field.name, ())
        if value != ():  # lists of pieces are a user's text, so only their sizes show
            settings[field.name] = len(value) if isinstance(value, tuple) else value
    corpus = dict(text.statistics)
    if fit.tokens:
        corpus["bytes_a_token"] = round(text.size / (fit.tokens * text.unit), 3)
    return {"options": settings, "corpus": corpus}
