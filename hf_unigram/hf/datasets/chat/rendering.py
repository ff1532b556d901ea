"""One conversation as text, in which only the template's own special tokens can be matched.

The encoder knows the special tokens by secret names, and those names replace the tokens that the
template wrote. To learn which those are, a conversation whose messages could spell a token is
rendered a second time in disguise, with a stand-in for each character that starts a token. The two
texts line up, and every token that is left in the second is the template's.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import jinja2

from hf_unigram.base.errors import UnigramError, first_line
from hf_unigram.hf.datasets.chat.blanks import EDGE, Blank, Inspected, written
from hf_unigram.hf.datasets.chat.template import MARK, Template

Messages = list[dict[str, Any]]

_FIRST_STAND_IN = 0x2A000  # rare ideographs, which have no case and which repr leaves alone
_REASONING = ("reasoning_content", "thinking", "reasoning")
_CONTAINERS = (dict, list, tuple)
_FORMS_KEPT = 1024
_NO_MASKS = "add {% generation %} marks to the template, or pass return_assistant_masks=False"


class Renderer:
    """`names` maps each special token to its secret name. `tags` are the other added tokens."""

    def __init__(
        self,
        source: str,
        variables: Mapping[str, str],
        names: Mapping[str, str],
        tags: Iterable[str],
        *,
        masks: bool,
        content_is_text: bool,
    ) -> None:
        self._template, self._masks = Template(source), masks
        self._variables = {
            "documents": None,
            "add_generation_prompt": False,
            "_mark": MARK if masks else "",
            **variables,
        }
        self._names = {tag: tag for tag in tags} | dict(names)
        self._tokens = re.compile(f"({_any_of(self._names)})")
        self._special = re.compile(_any_of(names))
        openers = sorted({token[0] for token in names} if content_is_text else ())
        self._stand_ins = {one: chr(n) for n, one in enumerate(openers, _FIRST_STAND_IN)}
        tags = [tag for tag in tags if not any(token.startswith(tag) for token in names)]
        self._untagged = re.compile(f"(?:{_any_of(openers)})(?<=(?!{_any_of(tags)}).)", re.DOTALL)
        self._token_starts = tuple({token[:n] for token in names for n in range(1, len(token))})
        self._uses_forms = content_is_text and not self._template.escapes
        self._form = lru_cache(_FORMS_KEPT)(self._new_form)

    def parts(self, conversation: Any, tools: Any) -> list[str]:
        """The text, cut so that every second part is one that the assistant generates."""
        messages = self._checked(conversation)
        if not messages:
            return [""]
        text = self._filled_form(messages) if self._uses_forms and tools is None else None
        parts = (text or self._marked(self._template.plain, messages, tools)).split(MARK)
        if not len(parts) % 2:
            raise UnigramError("the template leaves a generation block early; let it reach its end")
        return parts

    def _filled_form(self, messages: Messages) -> str | None:
        """The quick way, for messages that have only a role and a text."""
        shape, contents = [], []
        for message in messages:
            role, content = message.get("role"), message.get("content")
            if len(message) != 2 or type(role) is not str or type(content) is not str:
                return None
            shape.append((role, bool(content), *message))
            contents.append(content)
        form = self._form(*shape)
        return form and form.format(*contents)

    def _new_form(self, *shape: Any) -> str | None:
        """A format string, if the template only pastes the contents in.

        `shape` has each message's role, whether it has text, and its keys in their order.
        """
        messages = [
            dict.fromkeys(keys) | {"role": role, "content": Blank.numbered(n) if has_text else ""}
            for n, (role, has_text, *keys) in enumerate(shape)
        ]
        try:
            pieces = self._marked(self._template.with_blanks, messages, None).split(EDGE)
        except (Inspected, UnigramError):
            return None
        if any(fixed.endswith(self._token_starts) for fixed in pieces[:-1:2]):
            return None  # a content could complete the template's token
        pieces[::2] = (fixed.replace("{", "{{").replace("}", "}}") for fixed in pieces[::2])
        pieces[1::2] = (f"{{{number}}}" for number in pieces[1::2])
        return "".join(pieces)

    def _marked(self, template: jinja2.Template, messages: Messages, tools: Any) -> str:
        """With the secret names, and with MARK around what the assistant generates."""
        render = partial(self._render, template, tools=tools)
        text = shown = render(messages)
        if self._template.captures_marks and text.replace(MARK, "") != render(messages, _mark=""):
            raise UnigramError("the template filters a generation block; filter inside it instead")
        if self._could_spell(messages) or (tools and self._could_spell(tools)):
            shown = self._in_disguise(text, messages, tools)
        if self._masks and not self._template.has_marks:
            cuts = list(pairwise([0, *_assistant_bounds(text, messages, render), len(text)]))
            text, shown = (MARK.join(one[a:b] for a, b in cuts) for one in (text, shown))
        pieces = self._tokens.split(shown)
        if shown != text:
            pieces = list(_cut_like(text, pieces))
        pieces[1::2] = map(self._names.__getitem__, pieces[1::2])
        return "".join(pieces)

    def _checked(self, conversation: Any) -> Messages:
        """Arrow gives every message every key, so a null stands for a key that is not there."""
        if not isinstance(conversation, list | tuple):
            raise UnigramError(f"it is {type(conversation).__name__}; expected a list of messages")
        messages = []
        for message in conversation:
            if not isinstance(message, dict):
                raise UnigramError(f"a message is {type(message).__name__}; expected a dict")
            if None in message.values():
                message = {key: value for key, value in message.items() if value is not None}
            if self._template.reads_roles and "role" not in message:
                raise UnigramError(f"a message has {list(message)}; give it a role and content")
            if not message.keys().isdisjoint(_REASONING):  # templates read it under either name
                reasoning = next(message[key] for key in _REASONING if key in message)
                message = {"thinking": reasoning, **message, "reasoning_content": reasoning}
            messages.append(message)
        return messages

    def _render(self, template: jinja2.Template, messages: Any, tools: Any, **more: Any) -> str:
        try:
            text = template.render(self._variables, messages=messages, tools=tools, **more)
        except Exception as error:  # a template can raise whatever Python can
            reason = first_line(error)
            raise UnigramError(f"the chat template fails ({reason}); mend the row") from None
        return str(written(text))

    def _could_spell(self, value: Any) -> bool:
        """A part of a token is enough, since a template may join, trim or lower-case strings."""
        strings = "".join(_strings(value, []))
        return any(map(strings.__contains__, self._stand_ins)) and bool(
            self._untagged.search(strings)
        )

    def _in_disguise(self, text: str, messages: Messages, tools: Any) -> str:
        """Each try disguises less, for templates that look at strings in ways we cannot follow."""
        everything, whole_tokens = (
            partial(_changed, change) for change in (self._hide_openers, self._hide_tokens)
        )
        tries = (everything, everything), (whole_tokens, whole_tokens), (whole_tokens, _unchanged)
        for disguise, in_searches in tries:
            try:
                shown = self._render(
                    self._template.searching, *disguise([messages, tools]), _disguise=in_searches
                )
            except UnigramError:
                continue
            for stand_in in self._stand_ins.values():  # tojson may have escaped it
                shown = shown.replace(json.dumps(stand_in)[1:-1], stand_in)
            if self._hide_openers(shown) == self._hide_openers(text):
                return shown
        raise UnigramError(
            "a message spells a special token, and the template treats it as more than text; "
            "remove it, or pass split_special_tokens=False to make such spellings the tokens"
        )

    def _hide_openers(self, text: str) -> str:
        for opener, stand_in in self._stand_ins.items():
            text = text.replace(opener, stand_in)
        return text

    def _hide_tokens(self, text: str) -> str:
        return self._special.sub(lambda token: self._hide_openers(token[0]), text)


def _assistant_bounds(text: str, messages: Messages, render: Callable[..., str]) -> Iterator[int]:
    """With no marks, a turn is what it adds to the prompt that asks for it."""
    reached = 0
    for number, message in enumerate(messages):
        if message.get("role") != "assistant":
            continue
        if not number:
            raise UnigramError(f"no prompt shows where the first turn starts; {_NO_MASKS}")
        prompt = render(messages[:number], add_generation_prompt=True)
        answered = text if number + 1 == len(messages) else render(messages[: number + 1])
        in_order = reached <= len(prompt) <= len(answered)
        if not (in_order and text.startswith(prompt) and text.startswith(answered)):
            raise UnigramError(f"the template does not just append each turn; {_NO_MASKS}")
        yield len(prompt)
        yield (reached := len(answered))


def _any_of(strings: Iterable[str]) -> str:
    """A pattern that prefers the longest, as tokenizers does."""
    return "|".join(map(re.escape, sorted(strings, key=len, reverse=True))) or "(?!)"


def _cut_like(text: str, pieces: list[str]) -> Iterator[str]:
    start = 0
    for piece in pieces:
        yield text[start : (start := start + len(piece))]


def _strings(value: Any, found: list[str]) -> list[str]:
    """Adds the strings in a dict or a list to `found`, the keys too."""
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        if isinstance(item, str):
            found.append(item)
        elif isinstance(item, _CONTAINERS):
            _strings(item, found)
    return found


def _changed(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {_changed(change, key): _changed(change, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_changed(change, item) for item in value)
    return value


def _unchanged(value: Any) -> Any:
    return value
