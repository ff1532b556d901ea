"""tokenizer_config.json, in a form that transformers 4 and 5 both read."""

import re
from collections.abc import Collection
from typing import Any

from hf_unigram.text.presets import BASE_CONFIG, ROLES, TOKENIZER_CLASS
from hf_unigram.text.steps import Json

# Every other setting is carried over, whether or not we know what it does.
_DROPPED = re.compile(
    # Paths, credentials and notes of how it was once loaded.
    r"_.*|\w+_(files?|path|dir)|(use_auth_|hf_)?token|hf_unigram|is_local|local_files_only|backend"
    r"|files_loaded|proxies|revision|subfolder|force_download|trust_remote_code|device_map"
    # What would rebuild the pipeline, which tokenizer.json now holds whole.
    r"|auto_map|\w*tokenizer_class|init_inputs|vocab|merges|added_tokens_decoder|add_[be]os_token"
    r"|tokenizer_(padding|truncation)|from_slow|fix_mistral_regex|sp_model_kwargs"
)
# Settings that may have changed since a tokenizer was made, and the values not worth saving.
_LIVE = {
    "model_max_length": int(1e30),
    **dict.fromkeys(("padding_side", "truncation_side"), "right"),
    **dict.fromkeys(("clean_up_tokenization_spaces", "split_special_tokens"), False),
    **dict.fromkeys(("model_input_names", "chat_template", "response_template"), None),
    "chat_control_tokens": None,
    "sanitize_control_tokens": False,
}


def portable_config(settings: Json) -> Json:
    kept = {key: _plain(value) for key, value in settings.items() if not _DROPPED.fullmatch(key)}
    config = BASE_CONFIG | {key: value for key, value in kept.items() if _is_json(value)}
    if isinstance(config.get("extra_special_tokens"), list):  # transformers 4 fails on a list
        config["additional_special_tokens"] = config.pop("extra_special_tokens")
    return config | {"tokenizer_class": TOKENIZER_CLASS}


def live_settings(tokenizer: Any) -> Json:
    """A transformers tokenizer's settings as they are now, not as it was made."""
    settings = dict(tokenizer.init_kwargs)
    settings |= {name: getattr(tokenizer, name) for name in _LIVE if hasattr(tokenizer, name)}
    for name in (*tokenizer.SPECIAL_TOKENS_ATTRIBUTES, "model_specific_special_tokens"):
        settings.pop(name, None)
    roles = dict(tokenizer.special_tokens_map)
    listed = roles.pop("additional_special_tokens", [])  # where transformers 4 has them
    if isinstance(tokenizer.extra_special_tokens, list):
        listed = tokenizer.extra_special_tokens
    usual = type(tokenizer).SPECIAL_TOKENS_ATTRIBUTES
    settings |= roles | {
        "additional_special_tokens": list(map(str, listed)),
        "extra_special_tokens": {role: roles[role] for role in roles if role not in usual},
        "processor_class": getattr(tokenizer, "_processor_class", None),
    }
    if isinstance(templates := tokenizer.chat_template, dict):
        settings["chat_template"] = [{"name": k, "template": v} for k, v in templates.items()]
    unset: Json = _LIVE | {"additional_special_tokens": [], "extra_special_tokens": {}}
    return {name: value for name, value in settings.items() if value != unset.get(name)}


def usual_roles(specials: Collection[str]) -> dict[str, str]:
    """Roles by the tokens' names, for a tokenizer that comes with no settings."""
    roles = {f"{role}_token": name for name, role in ROLES.items() if name in specials}
    if all(name in specials for name in ("<s>", "</s>", "<mask>")):
        roles |= {"cls_token": "<s>", "sep_token": "</s>"}
    return roles


def named_tokens(config: Json) -> list[Any]:
    """The tokens that the settings give a role or list as special."""
    named = [value for key, value in config.items() if key.endswith("_token")]
    named += config.get("additional_special_tokens") or []
    named += (config.get("extra_special_tokens") or {}).values()
    return [token for token in named if isinstance(token, str)]


def _plain(value: Any) -> Any:
    """With each token as its text: its flags are in tokenizer.json."""
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        is_token = {"content", "lstrip"} <= value.keys() or value.get("__type") == "AddedToken"
        return value["content"] if is_token else {key: _plain(v) for key, v in value.items()}
    return getattr(value, "content", value)


def _is_json(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_json, value.values() if isinstance(value, dict) else value))
    return value is None or isinstance(value, str | int | float)
