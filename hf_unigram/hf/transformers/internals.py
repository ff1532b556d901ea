"""All that needs a private name of transformers. tests/test_adapter_internals.py checks each.

Every way of encoding and of saving goes through these methods, and no public one has that place.
"""

from pathlib import Path
from typing import Any

import transformers
from transformers import PreTrainedTokenizerFast

from hf_unigram.base.errors import UnigramError

Settings = dict[str, Any]


class HookedTokenizer(PreTrainedTokenizerFast):
    """Gives a subclass the private methods under names of our own."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if int(transformers.__version__.partition(".")[0]) < 5:
            raise UnigramError(
                f"the adapter needs transformers 5, not {transformers.__version__}; "
                "upgrade it, or save the tokenizer and load it with AutoTokenizer"
            )
        super().__init__(*args, **kwargs)

    def _encode_call(self, text: Any, pair: Any, settings: Settings) -> Any:
        """Serves `__call__`, `encode` and `tokenize`, once padding and truncation are settled."""
        return super()._encode_plus(text, pair, **settings)

    def _finish_config(self, config_file: Path) -> None:
        """Runs once the settings are written, before tokenizer.json is and before any upload."""

    def _warn_if_too_long(self, length: int, settings: Settings) -> None:
        limit, verbose = settings.get("max_length"), settings.get("verbose", True)
        self._eventual_warn_about_too_long_sequence(range(length), limit, verbose)

    def _encode_plus(self, text: Any, text_pair: Any = None, **settings: Any) -> Any:
        return self._encode_call(text, text_pair, settings)

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], *args: Any, **kwargs: Any
    ) -> Any:
        self._finish_config(Path(file_names[0]))
        return super()._save_pretrained(save_directory, file_names, *args, **kwargs)
