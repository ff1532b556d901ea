"""A batch of conversations to ids and masks, in one call of the encoder."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError, encode_text
from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.hf.datasets.chat.masks import Masker
from hf_unigram.hf.datasets.chat.rendering import Renderer
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Encoded, Request, encode
from hf_unigram.runtime.layout import lay_out
from hf_unigram.runtime.spelled_tokens import special_ids, with_secret_names


class ChatEncoder:
    def __init__(self, model: Bundle, *, masks: bool, content_is_text: bool) -> None:
        self._sources = _templates(model)
        self._secret = with_secret_names(model)
        self._masker = Masker(self._secret) if masks else None
        pieces, secret_pieces = model.vocabulary.pieces, self._secret.vocabulary.pieces
        names = {pieces[number]: secret_pieces[number] for number in special_ids(model)}
        tags = [token["content"] for token in model.vocabulary.added if not token["special"]]
        roles = {
            key: token
            for key, token in model.config.items()
            if key.endswith("_token") and isinstance(token, str)
        }
        self._renderers = {
            name: Renderer(source, roles, names, tags, masks=masks, content_is_text=content_is_text)
            for name, source in self._sources.items()
        }

    def writes(self, *words: str) -> bool:
        """Whether the template's source holds one of these."""
        return any(word in self._sources["default"] for word in words)

    def encode(
        self,
        conversations: Sequence[Any],
        tools: Sequence[Any],
        request: Request,
        rows: Sequence[int],
        draws: Array,
    ) -> tuple[Encoded, Ragged | None]:
        """The ids and their masks. `rows` number the conversations for errors."""
        rendered = list(map(self._parts, conversations, tools, rows))
        parts = Ragged.from_bytes([part for row in rendered for part in row])
        counts = np.fromiter(map(len, rendered), np.int64, len(rendered))
        texts = Ragged.from_offsets(parts.data, parts.offsets[offsets_of(counts)])
        nulls = np.array([conversation is None for conversation in conversations], bool)
        batch = Batch(texts)
        batch.check_sizes(rows[0] if len(rows) else 0)

        # The masks need each id's place in the whole text, so truncation comes after them.
        whole = Request(sampler=request.sampler, threads=request.threads)
        ids = encode(self._secret.encoder, batch, whole, draws).ids
        layout, masks = lay_out(ids, request.slots, request.truncation), None
        if self._masker is not None:
            marks = self._masker.masks(ids, texts, parts, counts)
            masks = layout.rows(marks, np.zeros(len(request.slots), marks.dtype))
        rows_of_ids = layout.rows(ids.data, np.array(request.slots, np.int32))
        nulls, origins = nulls[layout.origins], layout.origins if request.overflows else None
        return Encoded(rows_of_ids, nulls if nulls.any() else None, origins), masks

    def _parts(self, conversation: Any, tools: Any, row: int) -> list[bytes]:
        if conversation is None:
            return [b""]
        try:
            tools = _listed(tools)
            name = "default" if tools is None or "tool_use" not in self._renderers else "tool_use"
            parts = self._renderers[name].parts(conversation, tools)
            return [encode_text(part, "a message") for part in parts]
        except UnigramError as error:
            raise UnigramError(f"row {row}: {error}") from None


def _templates(model: Bundle) -> dict[str, str]:
    """A tokenizer has one template or several by name, of which two are chosen unasked."""
    found = model.config.get("chat_template") or {}
    if isinstance(found, str):
        found = {"default": found}
    elif isinstance(found, list):
        found = {entry["name"]: entry["template"] for entry in found}
    if "default" not in found:
        raise UnigramError(
            "the column holds conversations, but the tokenizer has no default chat template; "
            'train it with preset="chat" or chat_template='
        )
    return {name: found[name] for name in ("default", "tool_use") if name in found}


def _listed(tools: Any) -> list[Any] | None:
    """Schemas differ too much for one Arrow type, so datasets often hold them as JSON text."""
    if tools is None or tools == "":
        return None
    try:
        tools = json.loads(tools) if isinstance(tools, str) else tools
        if tools is None:
            return None
        tools = [json.loads(tool) if isinstance(tool, str) else tool for tool in tools]
    except (ValueError, TypeError):
        tools = [None]
    if not all(isinstance(tool, dict) for tool in tools):
        raise UnigramError("tools is not a list of JSON schemas; mend that column, or rename it")
    return list(tools)
