"""Our encoder, kept in step with a tokenizers backend that its owner may change."""

import json
import pickle
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer
from tokenizers.models import BPE, Unigram

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.hf.transformers.template import Template
from hf_unigram.runtime.encoder import Encoder
from hf_unigram.runtime.validation import check_entries
from hf_unigram.text.alphabet import Atoms
from hf_unigram.text.steps import Effect, Json, NormalizingStep, backend_of, flattened, sequence
from hf_unigram.text.vocabulary import Vocabulary

STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
_SETUP = 1 << 20  # characters that the backend encodes in the time it takes to start our kernels
_CHECK_SPEED = 4  # pieces that are checked in the time that the backend takes for a character


class Mirror:
    """The backend as it was at one moment."""

    def __init__(self, spec: Json, split_special_tokens: bool, spaces_words: bool) -> None:
        check_entries(spec["model"]["vocab"], "this tokenizer")
        self.vocabulary = Vocabulary(spec, split_special_tokens)
        self.vocabulary.backend_scores = self.vocabulary.scores
        self.spaces_words = spaces_words  # do split words need spaces put between them?
        self._templates: dict[tuple[int, bool], Template] = {}

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.vocabulary)

    def finisher(self) -> Tokenizer:
        """A new tokenizer with only the post-processor."""
        spec = {"post_processor": self.vocabulary.spec["post_processor"]}
        finisher: Tokenizer = Tokenizer.from_str(
            json.dumps(json.loads(Tokenizer(BPE()).to_str()) | spec)
        )
        return finisher

    def template(self, sides: int, add_special_tokens: bool) -> Template:
        key = (sides, add_special_tokens)
        if key not in self._templates:
            self._templates[key] = Template.of(self.finisher().post_processor, *key)
        return self._templates[key]


class Mirrors:
    """One tokenizer's mirrors. Pickles leave them out, so that datasets' cache keys stay put."""

    def __init__(self) -> None:
        self._made: dict[tuple[bool, bool], Mirror] = {}
        self._surroundings: object = None
        self._model = b""
        self._characters = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return Mirrors, ()

    def of(self, backend: Tokenizer, split_special_tokens: bool, in_words: bool) -> Mirror:
        """All is checked for changes but the model's own pieces, since those take long to read."""
        if not isinstance(backend.model, Unigram):
            raise UnigramError(
                f"sampling needs a Unigram model, not {type(backend.model).__name__}"
            )
        size = backend.get_vocab_size(with_added_tokens=False)
        surroundings = (outline(backend), backend.get_added_tokens_decoder(), size)
        if surroundings != self._surroundings:
            self._made, self._surroundings = {}, surroundings
        key = (split_special_tokens, in_words)
        if (mirror := self._made.get(key)) is None:
            self._check_model(backend)
            spec = json.loads(backend.to_str()) | {"truncation": None, "padding": None}
            glues = in_words and _glues_words(spec)
            spec = _keeping_spaces(spec) if glues else spec
            mirror = self._made[key] = Mirror(spec, split_special_tokens, glues)
        return mirror

    def ready_for(self, backend: Tokenizer, characters: int) -> bool:
        """Whether a batch of this size repays checking the model too. If so, it is checked."""
        if _CHECK_SPEED * characters < backend.get_vocab_size(with_added_tokens=False):
            return False
        self._characters += characters
        model = backend.model
        if self._characters < _SETUP or not isinstance(model, Unigram) or model.alpha is not None:
            return False
        self._check_model(backend)
        return True

    def _check_model(self, backend: Tokenizer) -> None:
        if (model := pickle.dumps(backend.model)) != self._model:
            self._made, self._model = {}, model


def outline(backend: Tokenizer) -> str:
    """Its tokenizer.json without the vocabulary."""
    blank = Tokenizer(BPE())
    for stage in STAGES:
        setattr(blank, stage, getattr(backend, stage))
    try:
        return str(blank.to_str())
    except Exception as error:  # tokenizers has no narrower error for a step written in Python
        raise UnigramError(
            f"cannot read this pipeline ({first_line(error)}); use only tokenizers' own steps"
        ) from None


def has_atoms(backend: Tokenizer) -> bool:
    try:
        steps = flattened(json.loads(outline(backend))["normalizer"])
    except UnigramError:
        return False
    return Atoms.find(list(map(NormalizingStep.parse, steps))) is not None


def words_of(spec: Json, text: str) -> str:
    """A text's words as the model gets them, end to end."""
    normalizers, cuts = (list(flattened(spec[stage])) for stage in STAGES[:2])
    return "".join(backend_of(normalizers, cuts).encode(text).tokens)


def with_step_settings(stage: Any, **settings: object) -> Any:
    """A stage, with these values in each of its steps that has such a setting."""
    if isinstance(stage, list):
        return [with_step_settings(step, **settings) for step in stage]
    if not isinstance(stage, dict):
        return stage
    return {
        name: settings[name] if name in settings else with_step_settings(value, **settings)
        for name, value in stage.items()
    }


def _glues_words(spec: Json) -> bool:
    """Whether split words would lose the spaces of their sentence. Molecules have none to lose."""
    vocabulary = Vocabulary(spec)
    has_space = vocabulary.byte_fallback or vocabulary.pipeline.spell(" ") in vocabulary.ids
    return has_space and words_of(spec, "a a") != 2 * words_of(spec, "a")


def _keeping_spaces(spec: Json) -> Json:
    """For words that we give a space: it is not stripped, and offsets treat it as a prefix."""
    steps = map(NormalizingStep.parse, flattened(spec["normalizer"]))
    kept = [s.json for s in steps if s.keeps_start or s.effect is not Effect.TIDIES_SPACES]
    processor = with_step_settings(spec["post_processor"], add_prefix_space=True)
    return spec | {"normalizer": sequence("normalizers", kept), "post_processor": processor}
