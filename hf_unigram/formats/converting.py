"""`convert`: a tokenizer in the format that the destination's name asks for."""

from pathlib import Path

from hf_unigram.base.atomic import StrPath, staged_file
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.extensions import named_format
from hf_unigram.base.inputs import TokenizerSource
from hf_unigram.formats.loading import load
from hf_unigram.formats.piece_lists import tokens_text, vocab_text
from hf_unigram.formats.saving import save_pretrained


def convert(source: TokenizerSource, destination: StrPath) -> Path:
    """Write a tokenizer in another format.

    Args:
        source: A tokenizer, or anything that `load` opens.
        destination: Its name chooses the format. `NAME.model` and `NAME.vocab` are SentencePiece's
            files, and `NAME.txt` is the `tokens.txt` of icefall and sherpa. `NAME.gguf` is
            llama.cpp's, and if that file holds a model, only its tokenizer is replaced. A name
            with no such extension is a folder.

    Returns:
        The path that was written.

    Raises:
        UnigramError: If that format cannot give this tokenizer's ids, or the extension names a
            format that we do not write.
    """
    target, model = Path(destination), load(source)
    match named_format(target):
        case ".model" | ".spm":
            from hf_unigram.formats.sentencepiece_export import sentencepiece_bytes

            content = sentencepiece_bytes(model)
        case ".gguf":
            from hf_unigram.formats.gguf_file import write_gguf

            write_gguf(model, target)
            return target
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
