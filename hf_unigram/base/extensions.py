"""An output whose extension names a format gets that format, or a refusal."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

from hf_unigram.base.errors import UnigramError

_FORMATS = {
    f".{name}"
    for family in (
        "txt md json jsonl ndjson csv tsv tab yaml yml toml xml html htm pdf svg png jpg jpeg",
        "bin idx npy npz arrow feather ipc parquet pq orc avro h5 hdf5 tfrecord tfrecords mds",
        "pkl pickle pt pth safetensors onnx msgpack pb db sqlite xls xlsx doc docx",
        "model spm vocab gguf ggml tiktoken",
        "gz bz2 xz lzma zst zstd lz4 br zip tar tgz 7z",
    )
    for name in family.split()
}


def named_format(path: str | PathLike[str]) -> str:
    """The extension in lower case, if it names a format; else an empty string."""
    suffix = Path(path).suffix.lower()
    return suffix if suffix in _FORMATS else ""


def check_extension(path: str | PathLike[str], offered: Collection[str]) -> str:
    """Returns `named_format`, which is empty or one of those `offered`."""
    suffix = named_format(path)
    if suffix and suffix not in offered:
        raise UnigramError(
            f"this cannot be written as {suffix}; give the output one of the extensions "
            + ", ".join(offered)
        )
    return suffix


def check_folder_name(path: str | PathLike[str]) -> None:
    if named_format(path) and not Path(path).is_dir():
        raise UnigramError(
            f"give a folder, not {Path(path).name}: a tokenizer is several files; "
            "convert then makes a .model, .vocab or .gguf file, or tokens.txt, from it"
        )
