"""Every option of training and reading: its name, default, help and check, for library and CLI.

After a change, run scripts/reference.py. It writes `keywords.py` and the API reference, whose
headings are the first lines of these classes' docstrings.
"""

import codecs
import contextlib
import difflib
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from hf_unigram.base.errors import (
    MAX_NBEST,
    MAX_PIECE_LENGTH,
    MAX_VOCAB_SIZE,
    UnigramError,
    WrongTypeError,
)
from hf_unigram.base.memory import UNLIMITED, Budget, parse_size
from hf_unigram.base.threads import available_cores

Strings = Sequence[str]
Steps = Annotated[Any, "names, JSON or the tokenizers library's objects, or a list of those"]
Format = Literal["auto", "text", "jsonl", "json", "csv", "tsv", "parquet", "arrow", "fasta", "smi"]
ObjectiveName = Literal["likelihood", "compression"]
_OBJECTIVE_HELP = "Fit the text best, or use the fewest tokens."
DEFAULT_VOCAB_SIZE = 32_000
DEFAULT_ALPHA = 0.1


def option(
    default: Any, help: str, low: float = -math.inf, high: float = math.inf, *, or_int: bool = False
) -> Any:
    """With `or_int`, an option that is text may be given as a whole number too."""
    return field(default=default, metadata={"help": help, "range": (low, high), "or_int": or_int})


def check_number(name: str, value: Any, low: float, high: float, *, whole: bool = True) -> None:
    kind, noun = (numbers.Integral, "a whole number") if whole else (numbers.Real, "a number")
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, kind):
        raise WrongTypeError(f"{name} must be {noun}, not {value!r}")
    if not low <= number <= high or number in (math.inf, -math.inf):
        wanted = f"at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise UnigramError(f"{name} must be {wanted}, not {value}")


def check_names(given: Mapping[str, Any], known: list[str]) -> None:
    for name in sorted(given.keys() - known):
        close = difflib.get_close_matches(name, known, 1) or known
        raise WrongTypeError(f"there is no option {name} here; try {', '.join(close)}")


def check_vocab_size(size: Any) -> int:
    check_number("vocab_size", size, 1, MAX_VOCAB_SIZE)
    return int(size)


def value_type(spec: Field[Any]) -> Any:
    """An option's type, less its `| None`."""
    return get_args(spec.type)[0] if type(None) in get_args(spec.type) else spec.type


def _checked(spec: Field[Any], value: Any) -> Any:
    kind = value_type(spec)
    if value is None and spec.default is None:
        return None
    if spec.metadata["or_int"] and type(value) is int:
        return str(value)
    if get_origin(kind) is Literal:
        if value not in get_args(kind):
            choices = ", ".join(get_args(kind))
            raise UnigramError(f"{spec.name} must be one of {choices}, not {value!r}")
    elif kind in (int, float):
        check_number(spec.name, value, *spec.metadata["range"], whole=kind is int)
        return kind(value)
    elif kind is Strings:
        items = () if isinstance(value, str) or not hasattr(value, "__iter__") else tuple(value)
        if (value and not items) or not all(isinstance(item, str) and item for item in items):
            raise WrongTypeError(f"{spec.name} must be a list of strings, none empty")
        if re.search("[\0\ud800-\udfff]", "".join(items)):
            raise UnigramError(f"{spec.name} cannot hold NUL or a lone surrogate")
        # A set's order changes from run to run, and ids must not.
        return tuple(sorted(items) if isinstance(value, set | frozenset) else dict.fromkeys(items))
    elif kind in (bool, str) and not isinstance(value, kind):
        raise WrongTypeError(f"{spec.name} must be a {kind.__name__}, not {value!r}")
    elif kind is str and re.search("[\0\ud800-\udfff]", value):
        raise UnigramError(f"{spec.name} cannot hold NUL or a lone surrogate")
    return value


@dataclass(kw_only=True)
class Options:
    def __post_init__(self) -> None:
        for spec in fields(self):
            setattr(self, spec.name, _checked(spec, getattr(self, spec.name)))

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        check_names(given, [spec.name for spec in fields(cls)])
        return cls(**given)

    def changed(self, group: type["Options"]) -> dict[str, Any]:
        """The options of one group that are not at their defaults."""
        values = ((spec, getattr(self, spec.name)) for spec in fields(group))
        return {spec.name: value for spec, value in values if value != spec.default}


@dataclass(kw_only=True)
class ThreadOptions(Options):
    """Threads."""

    threads: int | None = option(None, "Threads to use; by default, one for each core.", 1, 1024)

    @property
    def workers(self) -> int:
        return self.threads or available_cores()


@dataclass(kw_only=True)
class ReadOptions(Options):
    """Reading a corpus."""

    column: str | None = option(
        None,
        "The column or JSON key that holds the text; messages.content is a nested one.",
        or_int=True,
    )
    sample_by: Literal["auto", "line", "paragraph", "document"] = option(
        "auto", "What one text is in a text file; by default a line, or all of a source file."
    )
    include: Strings = option((), "Read only the files that match this glob; repeat for more.")
    exclude: Strings = option((), "Leave out the files and folders that match this glob.")
    encoding: str = option("utf-8", "The files' character encoding.")
    encoding_errors: str = option(
        "strict", "What the codec does with invalid bytes, such as replace or ignore."
    )
    format: Format = option("auto", "The files' format; by default, told by their extensions.")
    no_header: bool = option(False, "CSV and TSV files have no header; columns are 1, 2, 3...")
    delimiter: str | None = option(None, "What separates a table's cells, if that is not obvious.")
    quoting: Literal["auto", "double", "none"] = option(
        "auto", "Whether quotes enclose a table's cells, or are plain text."
    )
    dataset: str | None = option(None, "A Hub dataset to stream.")
    dataset_config: str | None = option(None, "The configuration of that Hub dataset.")
    split: str = option("train", "The split to read, of a dataset that has several.")

    def __post_init__(self) -> None:
        self.include, self.exclude = (
            [globs] if isinstance(globs, str) else globs for globs in (self.include, self.exclude)
        )
        super().__post_init__()
        if self.delimiter in ("tab", r"\t"):
            self.delimiter = "\t"
        if self.delimiter is not None and not re.fullmatch(r"[\x01-\t -!#-~]", self.delimiter):
            raise UnigramError(
                f"delimiter must be tab or one ASCII character but a quote, not {self.delimiter!r}"
            )
        try:
            with contextlib.suppress(UnicodeError):
                b"\xff".decode("ascii", self.encoding_errors).encode()
        except (LookupError, TypeError):
            raise UnigramError(
                f"encoding_errors {self.encoding_errors!r} is unknown; "
                "try strict, replace, ignore or backslashreplace"
            ) from None
        try:
            "".encode(self.encoding)
            self.encoding = codecs.lookup(self.encoding).name
        except LookupError:
            raise UnigramError(
                f"encoding {self.encoding!r} is unknown; try utf-8, utf-16 or cp1252"
            ) from None

    @property
    def reading_budget(self) -> Budget:
        """Only the commands that count take a budget."""
        return getattr(self, "budget", UNLIMITED)


@dataclass(kw_only=True)
class ResourceOptions(ThreadOptions):
    """Memory and clusters."""

    max_memory: str | None = option(
        None,
        "Memory to stay within; by default 2GB, or less on a small machine or container.",
        or_int=True,
    )
    cluster: Any = option(None, "The address of a Dask scheduler whose workers do the counting.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.budget = Budget.parse(self.max_memory)

    @property
    def readers(self) -> int:
        """Threads that count. Each holds a few blocks and their words, which must fit too."""
        return min(self.workers, 2 + self.budget.tally // (16 << 20))


@dataclass(kw_only=True)
class MixOptions(Options):
    """Mixing sources."""

    weights: Mapping[str, float] | None = option(
        None, "The share of the mixed text that each named source gets."
    )
    temperature: float | None = option(
        None, "Give each source a share of size^(1/temperature): higher is more even.", 0.1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.weights is not None and not isinstance(self.weights, Mapping):
            raise WrongTypeError("weights must map each source's name to a number")
        if self.weights and self.temperature:
            raise UnigramError("give weights or a temperature, not both")
        for name, weight in (self.weights or {}).items():
            check_number(f"the weight of {name!r}", weight, 1e-9, math.inf, whole=False)


@dataclass(kw_only=True)
class CutOptions(Options):
    """Boundaries of pieces.

    These rules for pieces bear on a new tokenizer's pipeline too.
    """

    boundaries: Literal["script", "space", "phrase"] | None = option(
        None,
        "Keep a piece within one script or one word, or let it be a run of whole words too. By "
        "default script, unless the pipeline has a cut of its own.",
    )
    split_digits: int = option(
        0, "Make each digit a token or, given 2 or 3, each group of so many from the right.", 0, 3
    )

    def __post_init__(self) -> None:
        if isinstance(self.split_digits, bool):
            self.split_digits = int(self.split_digits)
        super().__post_init__()


@dataclass(kw_only=True)
class PipelineOptions(CutOptions):
    """Pipeline and special tokens."""

    pipeline: Literal["lossless", "sentencepiece"] = option(
        "lossless", "Keep text exactly, or normalise it as SentencePiece does."
    )
    normalizer: Steps = option(
        None, "A normaliser such as nfkc or lowercase, or tokenizers' JSON; repeat for more."
    )
    split_pattern: str | None = option(None, "Cut words by gpt2, llama3, gpt4o or a regex.")
    pre_tokenizer: Steps = option(
        None, "A pre-tokenizer such as bytelevel or whitespace, or tokenizers' JSON."
    )
    atoms: str | None = option(None, "Build pieces from whole words, smiles or a regex's matches.")
    prefix_space: bool | None = option(
        None, "Put a space before each text; by default, for sentencepiece, masked and t5."
    )
    byte_fallback: bool | None = option(
        None,
        "Spell a character that is not a piece in bytes; on by default, except with atoms or "
        "ByteLevel.",
    )
    preset: Literal["plain", "causal", "chat", "t5", "masked", "none"] = option(
        "plain", "The special tokens' roles, ids and templates."
    )
    special_tokens: Strings = option((), "A further special token; repeat for more.")
    user_tokens: Strings = option((), "A token that always matches, and that decoding never skips.")
    unk_token: str | None = option(None, "The token for unknown text.")
    bos_token: str | None = option(None, "The token that begins a text.")
    eos_token: str | None = option(None, "The token that ends a text.")
    pad_token: str | None = option(None, "The token that pads.")
    mask_token: str | None = option(None, "The token that masks.")
    reserved_tokens: int = option(0, "Spare special tokens, to name later.", 0, 10_000)
    chat_template: str | None = option(None, "Your own Jinja chat template.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self.normalizer, self.pre_tokenizer = (
            None if steps == () else steps for steps in (self.normalizer, self.pre_tokenizer)
        )
        if not all(self.roles.values()):
            raise UnigramError("a token with a role cannot be empty; name it, as in <unk>")
        self._refuse_contradictions()

    @property
    def roles(self) -> dict[str, str]:
        given = {
            role: getattr(self, f"{role}_token") for role in ("unk", "bos", "eos", "pad", "mask")
        }
        return {role: token for role, token in given.items() if token is not None}

    @property
    def cuts_before_bytes(self) -> bool:
        """Whether `split_pattern` takes the place of ByteLevel's own regex."""
        names = ("bytelevel", ("bytelevel",), ["bytelevel"])
        return self.split_pattern is not None and self.pre_tokenizer in names

    def _refuse_contradictions(self) -> None:
        cuts = [
            n for n in ("split_pattern", "pre_tokenizer", "atoms") if getattr(self, n) is not None
        ]
        if self.cuts_before_bytes:
            cuts.remove("pre_tokenizer")
        if self.pipeline == "sentencepiece" and self.atoms != "words":
            cuts.append("pipeline='sentencepiece'")
        if len(cuts) > 1:
            raise UnigramError(f"{cuts[0]} and {cuts[1]} each settle how text is cut; drop one")
        against_atoms = {
            "byte_fallback": self.byte_fallback,
            "split_digits": self.split_digits,
            "boundaries": self.boundaries not in (None, "space"),
            "prefix_space": self.prefix_space not in (None, self.atoms == "words"),
        }
        for name in filter(against_atoms.get, against_atoms if self.atoms is not None else ()):
            raise UnigramError(f"pieces are runs of whole atoms, so {name} cannot apply; drop it")


@dataclass(kw_only=True)
class PruneOptions(Options):
    """Choosing pieces."""

    objective: ObjectiveName = option("likelihood", _OBJECTIVE_HELP)
    required_pieces: Strings = option((), "A piece that must be in the vocabulary.")
    forbidden_pieces: Strings = option((), "A piece that must not be in the vocabulary.")
    character_coverage: float | None = option(
        None,
        "The share of the text whose characters become pieces; by default 0.99995, or 1 without "
        "byte fallback.",
        0.5,
        1,
    )
    em_steps: int = option(1, "Advanced: EM steps in each round of pruning.", 1, 100)
    shrink_rate: float = option(
        0.75, "Advanced: the share of pieces that a middle round keeps.", 0.1, 0.99
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for piece in sorted({*self.required_pieces} & {*self.forbidden_pieces}):
            raise UnigramError(f"{piece!r} is both required and forbidden; drop one of the two")


@dataclass(kw_only=True)
class PieceOptions(CutOptions):
    """Candidate pieces."""

    max_piece_length: int | None = option(
        None,
        "The most characters or atoms in a piece; by default 16, or 32 with your own cut "
        "(bytes, with ByteLevel), and 48 for a phrase.",
        1,
        MAX_PIECE_LENGTH,
    )
    max_phrase_words: int = option(
        5, "The most words in a phrase, not counting punctuation.", 2, 16
    )
    seed_pieces: Strings = option((), "A candidate piece; if given, no others are sought.")


@dataclass(kw_only=True)
class CountOptions(ResourceOptions, ReadOptions):
    pass


@dataclass(kw_only=True)
class CountForOptions(CountOptions, PipelineOptions):
    pass


@dataclass(kw_only=True)
class TrimOptions(CountOptions, MixOptions, PruneOptions):
    objective: ObjectiveName = option("compression", _OBJECTIVE_HELP)


@dataclass(kw_only=True)
class ExtendOptions(TrimOptions, PieceOptions):
    pass


@dataclass(kw_only=True)
class TrainOptions(ExtendOptions, PipelineOptions):
    objective: ObjectiveName = option("likelihood", _OBJECTIVE_HELP)


@dataclass(kw_only=True)
class CarryOptions(CountOptions, MixOptions):
    """Fitting new rows."""

    fit_steps: int | None = option(
        None, "Steps of fitting a model's new rows; by default, fewer for larger models.", 0
    )


@dataclass(kw_only=True)
class EncodeOptions(ThreadOptions, ReadOptions):
    pass


@dataclass(kw_only=True)
class TokenOptions(EncodeOptions):
    """Writing tokens."""

    pieces: bool = option(False, "Write JSON lists of pieces, or a column of them.")
    spaced_pieces: bool = option(
        False, "Write pieces with spaces between them, as spm_encode does."
    )
    nbest: int | None = option(None, "Write the N best segmentations as JSON.", 1, MAX_NBEST)
    alpha: float | None = option(None, "Sample, with probability proportional to P^alpha.")
    nbest_size: int | None = option(None, "Sample from the N best only.")
    seed: int | None = option(None, "Make sampling repeatable.")
    add_special_tokens: bool = option(False, "Put each text's ids inside the tokenizer's template.")
    append_eos: bool = option(False, "End each text with the EOS token.")
    split_special_tokens: bool | None = option(
        None, "Whether a text that spells a special token is plain text, or that token."
    )
    shard_size: str | None = option(
        None,
        "Write numbered files of at most this many bytes of ids, as in 2GB, and resume.",
        or_int=True,
    )
    keep_columns: Strings = option((), "A column of the input to copy; repeat for more.")
    cluster: Any = option(None, "The address of a Dask scheduler whose workers do the encoding.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shard_size is not None and parse_size(self.shard_size, "shard_size") < 1000:
            raise UnigramError(f"shard_size must be at least 1KB, not {self.shard_size}")
        if self.pieces and self.spaced_pieces:
            raise UnigramError("give pieces or spaced_pieces, not both")
        for name in {"input_ids", "pieces" * self.pieces}.intersection(self.keep_columns):
            raise UnigramError(f"the column {name} is written anew, so it cannot be kept")
        if self.nbest is not None:
            others = self.changed(TokenOptions).keys() - self.changed(EncodeOptions).keys()
            for name in sorted(others - {"nbest", "pieces"}):
                raise UnigramError(f"nbest writes JSON lines, and takes no {name}; drop one")


@dataclass(kw_only=True)
class CrosscheckOptions(EncodeOptions):
    """Running the peers."""

    time_limit: float = option(600.0, "Seconds after which a peer's training is stopped.", 0.01)
