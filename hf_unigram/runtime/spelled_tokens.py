"""Texts that spell a special token, such as the HTML `<s>9</s>`: is that the token, or text?"""

import secrets
from collections.abc import Sequence

import numpy as np

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoding import Encoded, Template


def special_ids(model: Bundle) -> list[int]:
    return [token["id"] for token in model.vocabulary.added if token["special"]]


def with_secret_names(model: Bundle) -> Bundle:
    """The same ids, but each special token has a random name, so that no text spells one.

    Leaving them out of the added tokens is not enough. In a model such as T5's they are also
    pieces with a high score, which the best path would take.
    """
    pieces, secret = model.vocabulary.pieces, secrets.token_hex(6)
    names = {pieces[number]: f"\2{secret}{number}\3" for number in special_ids(model)}
    return Bundle(model.vocabulary, {}).renamed(names)


def for_choice(model: Bundle, split_special_tokens: bool) -> Bundle:
    """The model to encode with: spelled special tokens are text if True, and tokens if False."""
    if split_special_tokens:
        return with_secret_names(model)
    return Bundle(model.vocabulary, {}) if model.config.get("split_special_tokens") else model


def refuse_spelled_tokens(
    model: Bundle, batch: Batch, encoded: Encoded, template: Template, rows: Sequence[int] | Array
) -> None:
    """Stop if a text became a special token. For output in which those mark a document's bounds.

    `encoded` is what `encode` made of `batch` with `template`, and `rows` numbers the texts.
    """
    ids, vocabulary = encoded.ids, model.vocabulary
    is_special = np.zeros(len(vocabulary), bool)
    specials = special_ids(model)
    is_special[specials] = True
    places = np.flatnonzero(ids.data <= max(specials, default=-1))  # a quick first look
    places = places[is_special[ids.data[places]]]
    owners = np.searchsorted(ids.ends, places, "right")
    before, after = map(len, template)
    within = (places >= ids.starts[owners] + before) & (places < ids.ends[owners] - after)
    texts = owners[within] if encoded.origins is None else encoded.origins[owners[within]]
    found = texts * len(vocabulary) + ids.data[places[within]]
    for text, number in zip(*np.divmod(np.unique(found), len(vocabulary)), strict=True):
        token = vocabulary.pieces[number]
        (spelling,) = batch.texts[text : text + 1].to_bytes()
        # A character that is no piece becomes the unknown token too, and that is as it should be.
        if number != vocabulary.unk_id or token.encode() in spelling:
            raise UnigramError(
                f"row {rows[text]} spells the special token {token!r}; set split_special_tokens to "
                "True to encode such spellings as text, or to False to make them the tokens"
            )
