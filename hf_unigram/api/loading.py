"""Opening a tokenizer."""

from hf_unigram.base.inputs import TokenizerSource
from hf_unigram.formats import loading
from hf_unigram.model import UnigramModel


def load(
    source: TokenizerSource, *, revision: str | None = None, token: str | None = None
) -> UnigramModel:
    """Open a Unigram tokenizer, ours or anyone else's.

    Args:
        source: A folder, a `tokenizer.json`, a SentencePiece `.model` file, a Hub id, or a
            tokenizer object of transformers or tokenizers.
        revision: For a Hub id, the branch, tag or commit.
        token: For a Hub id, your access token; by default, your usual login.

    Returns:
        The `UnigramModel`.

    Raises:
        UnigramError: If the tokenizer is damaged or is not Unigram. If it cannot be found, the
            error is also a `FileNotFoundError`.
    """
    return UnigramModel.of(loading.load(source, revision=revision, token=token))
