"""The model card. It holds figures and options, never corpus text, a path or a licence."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

from hf_unigram.formats.folder import sign_card
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.text.alphabet import Atoms, Bytes

_SHOWN_TOKENS = 12


def model_card(model: Bundle, repo_id: str | None = None) -> str:
    if model.edited_card:
        return model.edited_card
    vocabulary = model.vocabulary
    specials = [_code(token["content"]) for token in vocabulary.added if token["special"]]
    more = f" and {len(specials) - _SHOWN_TOKENS} more" if len(specials) > _SHOWN_TOKENS else ""
    sections = {"Options": "options", "Corpus": "corpus", "Metrics on held-out text": "metrics"}
    record = dict(model.record)
    if record.get("options", {}).get("boundaries") == "phrase":  # which counts whole texts
        corpus = record.get("corpus", {}).items()
        record["corpus"] = {name.replace("words", "texts"): value for name, value in corpus}
    tables = [_table(title, record[key]) for title, key in sections.items() if record.get(key)]
    template = Template(Path(__file__).with_name("card.md").read_text("utf-8"))
    card = template.substitute(
        size=f"{len(model):,}",
        name=json.dumps(repo_id or "path/to/this/folder"),
        specials=(", ".join(specials[:_SHOWN_TOKENS]) or "none") + more,
        tables="".join(tables),
        limits="\n".join(f"- {limit}" for limit in _limits(model)),
    )
    return sign_card(card)


def _limits(model: Bundle) -> list[str]:
    vocabulary = model.vocabulary
    if isinstance(vocabulary.pipeline.alphabet, Atoms):
        unknown = "Atoms that are not in the vocabulary become the unknown token, and are lost."
    elif vocabulary.byte_fallback or isinstance(vocabulary.pipeline.alphabet, Bytes):
        unknown = "Characters that are not in the vocabulary are spelled in bytes."
    else:
        unknown = (
            "Characters that are not in the vocabulary become the unknown token, and are lost."
        )
    if not vocabulary.pipeline.keeps_characters:
        decoding = "The pipeline normalises text, so decoding may not give back the original."
    elif vocabulary.pipeline.changes_spaces:
        decoding = (
            "Decoding gives back the text, but for spaces at its start or by a special token."
        )
    else:
        decoding = (
            "Decoding gives back the exact text. With `is_split_into_words=True`, put a space "
            "before each word yourself."
        )
    pipeline = vocabulary.pipeline
    has_phrases = pipeline.keeps_texts_whole and not isinstance(pipeline.alphabet, Atoms)
    return [
        "Text unlike the training corpus takes more tokens.",
        unknown,
        decoding,
        *["A piece may span words, so `word_ids` do not tell them apart."] * has_phrases,
        "Text that spells a special token becomes that token. For text that you do not trust, "
        "pass `split_special_tokens=True`.",
        "Pieces are frequent strings from the corpus, and can reveal names in it.",
    ]


def _table(title: str, values: Mapping[str, Any]) -> str:
    rows = "".join(f"| {_words(name)} | {_cell(value)} |\n" for name, value in values.items())
    return f"## {title}\n\n| Name | Value |\n|---|---|\n{rows}\n"


def _words(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:.5g}"
    return _code(value).replace("|", r"\|")


def _code(value: Any) -> str:
    """A code span that no content can leave: backticks and unprintable characters are escaped."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    safe = (c if c.isprintable() and c != "`" else f"\\u{ord(c):04x}" for c in text)
    return f"`{''.join(safe)}`"
