"""The options' names and types, for editors and type checkers.

scripts/reference.py writes this file. To change an option, edit its dataclass and run that.
"""

# fmt: off
# ruff: noqa: E501, RUF100

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict


class ThreadKeywords(TypedDict, total=False):
    threads: int | None
    """Threads to use; by default, one for each core."""


class ReadKeywords(TypedDict, total=False):
    column: str | int | None
    """The column or JSON key that holds the text; messages.content is a nested one."""
    sample_by: Literal["auto", "line", "paragraph", "document"]
    """What one text is in a text file; by default a line, or all of a source file."""
    include: Sequence[str]
    """Read only the files that match this glob. Give a list."""
    exclude: Sequence[str]
    """Leave out the files and folders that match this glob. Give a list."""
    encoding: str
    """The files' character encoding."""
    encoding_errors: str
    """What the codec does with invalid bytes, such as replace or ignore."""
    format: Literal["auto", "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "fasta", "smi"]
    """The files' format; by default, told by their extensions."""
    no_header: bool
    """CSV and TSV files have no header; columns are 1, 2, 3..."""
    delimiter: str | None
    """What separates a table's cells, if that is not obvious."""
    quoting: Literal["auto", "double", "none"]
    """Whether quotes enclose a table's cells, or are plain text."""
    dataset: str | None
    """A Hub dataset to stream."""
    dataset_config: str | None
    """The configuration of that Hub dataset."""
    split: str
    """The split to read, of a dataset that has several."""


class ResourceKeywords(ThreadKeywords, total=False):
    max_memory: str | int | None
    """Memory to stay within; by default 2GB, or less on a small machine or container."""
    cluster: object
    """The address of a Dask scheduler whose workers do the counting."""


class MixKeywords(TypedDict, total=False):
    weights: Mapping[str, float] | None
    """The share of the mixed text that each named source gets."""
    temperature: float | None
    """Give each source a share of size^(1/temperature): higher is more even."""


class CutKeywords(TypedDict, total=False):
    boundaries: Literal["script", "space", "phrase"] | None
    """Keep a piece within one script or one word, or let it be a run of whole words too. By default
    script, unless the pipeline has a cut of its own."""
    split_digits: int
    """Make each digit a token or, given 2 or 3, each group of so many from the right."""


class PipelineKeywords(CutKeywords, total=False):
    pipeline: Literal["lossless", "sentencepiece"]
    """Keep text exactly, or normalise it as SentencePiece does."""
    normalizer: object
    """A normaliser such as nfkc or lowercase, or tokenizers' JSON."""
    split_pattern: str | None
    """Cut words by gpt2, llama3, gpt4o or a regex."""
    pre_tokenizer: object
    """A pre-tokenizer such as bytelevel or whitespace, or tokenizers' JSON."""
    atoms: str | None
    """Build pieces from whole words, smiles or a regex's matches."""
    prefix_space: bool | None
    """Put a space before each text; by default, for sentencepiece, masked and t5."""
    byte_fallback: bool | None
    """Spell a character that is not a piece in bytes; on by default, except with atoms or
    ByteLevel."""
    preset: Literal["plain", "causal", "chat", "t5", "masked", "none"]
    """The special tokens' roles, ids and templates."""
    special_tokens: Sequence[str]
    """A further special token. Give a list."""
    user_tokens: Sequence[str]
    """A token that always matches, and that decoding never skips. Give a list."""
    unk_token: str | None
    """The token for unknown text."""
    bos_token: str | None
    """The token that begins a text."""
    eos_token: str | None
    """The token that ends a text."""
    pad_token: str | None
    """The token that pads."""
    mask_token: str | None
    """The token that masks."""
    reserved_tokens: int
    """Spare special tokens, to name later."""
    chat_template: str | None
    """Your own Jinja chat template."""


class PruneKeywords(TypedDict, total=False):
    objective: Literal["likelihood", "compression"]
    """Fit the text best, or use the fewest tokens."""
    required_pieces: Sequence[str]
    """A piece that must be in the vocabulary. Give a list."""
    forbidden_pieces: Sequence[str]
    """A piece that must not be in the vocabulary. Give a list."""
    character_coverage: float | None
    """The share of the text whose characters become pieces; by default 0.99995, or 1 without byte
    fallback."""
    em_steps: int
    """Advanced: EM steps in each round of pruning."""
    shrink_rate: float
    """Advanced: the share of pieces that a middle round keeps."""


class PieceKeywords(CutKeywords, total=False):
    max_piece_length: int | None
    """The most characters or atoms in a piece; by default 16, or 32 with your own cut (bytes, with
    ByteLevel), and 48 for a phrase."""
    max_phrase_words: int
    """The most words in a phrase, not counting punctuation."""
    seed_pieces: Sequence[str]
    """A candidate piece; if given, no others are sought. Give a list."""


class CountKeywords(ResourceKeywords, ReadKeywords, total=False):
    pass


class CountForKeywords(CountKeywords, PipelineKeywords, total=False):
    pass


class TrimKeywords(CountKeywords, MixKeywords, PruneKeywords, total=False):
    pass


class ExtendKeywords(TrimKeywords, PieceKeywords, total=False):
    pass


class TrainKeywords(ExtendKeywords, PipelineKeywords, total=False):
    pass


class CarryKeywords(CountKeywords, MixKeywords, total=False):
    fit_steps: int | None
    """Steps of fitting a model's new rows; by default, fewer for larger models."""


class EncodeKeywords(ThreadKeywords, ReadKeywords, total=False):
    pass


class TokenKeywords(EncodeKeywords, total=False):
    pieces: bool
    """Write JSON lists of pieces, or a column of them."""
    spaced_pieces: bool
    """Write pieces with spaces between them, as spm_encode does."""
    nbest: int | None
    """Write the N best segmentations as JSON."""
    alpha: float | None
    """Sample, with probability proportional to P^alpha."""
    nbest_size: int | None
    """Sample from the N best only."""
    seed: int | None
    """Make sampling repeatable."""
    add_special_tokens: bool
    """Put each text's ids inside the tokenizer's template."""
    append_eos: bool
    """End each text with the EOS token."""
    split_special_tokens: bool | None
    """Whether a text that spells a special token is plain text, or that token."""
    shard_size: str | int | None
    """Write numbered files of at most this many bytes of ids, as in 2GB, and resume."""
    keep_columns: Sequence[str]
    """A column of the input to copy. Give a list."""
    cluster: object
    """The address of a Dask scheduler whose workers do the encoding."""


class CrosscheckKeywords(EncodeKeywords, total=False):
    time_limit: float
    """Seconds after which a peer's training is stopped."""


class BatchKeywords(TypedDict, total=False):
    add_special_tokens: bool
    """Put each text's ids inside the tokenizer's template."""
    max_length: int | None
    """Truncate to so many ids, special tokens included."""
    return_overflowing_tokens: bool
    """Put what is truncated into further rows, which repeat the other columns."""
    stride: int
    """The number of ids by which those further rows overlap."""
    return_attention_mask: bool
    """Add the column attention_mask."""
    return_assistant_masks: bool
    """For conversations, add assistant_masks."""
    split_special_tokens: bool | None
    """Whether a text that spells a special token is plain text. By default it is in messages, and
    elsewhere as the tokenizer is set."""
    alpha: float | None
    """Sample, with probability proportional to P^alpha."""
    nbest_size: int | None
    """Sample from the N best only."""
    seed: int | None
    """Make a draw depend only on the text and its row number."""
    remove_columns: Sequence[str]
    """A column to leave out of the result. Give a list."""
    threads: int | None
    """Threads to use; by default, one for each core."""
