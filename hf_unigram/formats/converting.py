"""`convert`: a tokenizer in the format that the destination's name asks for."""

from pathlib import Path
from typing import Any

from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.extensions import named_format
from hf_unigram.formats.loading import load
from hf_unigram.formats.piece_lists import tokens_text, vocab_text
from hf_unigram.formats.saving import save_pretrained


def convert(source: Any, destination: StrPath) -> Path:
    """Write anything that `load` opens in another format.

    NAME.model and NAME.vocab are SentencePiece's files, and NAME.txt is the tokens.txt of icefall
    and sherpa. A name with no such extension is a folder.
    """
    target, model = Path(destination), load(source)
    match named_format(target):
        case ".model" | ".spm":
            from hf_unigram.formats.sentencepiece_export import sentencepiece_bytes

            content = sentencepiece_bytes(model)
        case ".vocab":
            content = vocab_text(model.vocabulary).encode()
        case ".txt" if target.name.lower() in ("vocab.txt", "merges.txt", "dict.txt"):
            raise UnigramError(
                f"{target.name} is another format's name; write tokens.txt or .vocab"
            )
        case ".txt":
            content = tokens_text(model.vocabulary).encode()
        case _:
            return save_pretrained(model, target)
    with staged_file(target) as staged:
        staged.write_bytes(content)
    return target
