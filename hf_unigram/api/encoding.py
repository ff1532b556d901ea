"""Files of text to files of tokens."""

import functools
import hashlib
import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from hf_unigram.api.encoding_job import Job
from hf_unigram.api.loading import load
from hf_unigram.base.atomic import StrPath, check_writable, staged_file
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.inputs import Files, TokenizerSource
from hf_unigram.base.keywords import TokenKeywords
from hf_unigram.base.memory import parse_size
from hf_unigram.base.options import TokenOptions
from hf_unigram.base.staging import new_stage
from hf_unigram.corpus.readers import sources
from hf_unigram.corpus.readers.files import STDIN, File
from hf_unigram.corpus.rows import Rows, read_rows
from hf_unigram.formats import token_arrays
from hf_unigram.formats.shards import Shards, Write, existing_shards, open_shards
from hf_unigram.formats.token_blocks import Block, Totals, regroup
from hf_unigram.formats.token_lines import JSON_LINES, LineWriter, Style, output_format, write_lines
from hf_unigram.model import UnigramModel
from hf_unigram.runtime.encoding import NO_TEMPLATE, Request
from hf_unigram.runtime.sampler import Sampler
from hf_unigram.runtime.spelled_tokens import for_choice

logger = logging.getLogger(__name__)
_ARRAYS = (".bin", ".npy")
_PARQUET = (".parquet", ".pq")
_TABLES = (*_PARQUET, ".arrow", ".feather", ".ipc")


def encode_files(
    model: TokenizerSource, files: Files | None, output: StrPath, **options: Unpack[TokenKeywords]
) -> list[Path]:
    """Encode a corpus of any size into a token file.

    With `shard_size`, the same call carries on from the last whole shard of a run that was killed.

    Args:
        model: A tokenizer, or anything that `load` opens.
        files: Paths, globs, folders or URLs. Give None if you pass `dataset`.
        output: The file to write. Its extension chooses the format: `.bin` (Megatron's indexed
            dataset, with its `.idx`), `.npy`, `.arrow`, `.parquet`, `.txt` or `.jsonl`. The last
            two may be compressed.

    Returns:
        The output's path in a list, or the paths of its shards.

    Raises:
        UnigramError: If the corpus cannot be read, or an option does not suit the format. Where EOS
            marks a document's end, a text that spells a special token is an error too, until
            `split_special_tokens` says what is meant.
    """
    settings = TokenOptions.parse(options)
    path, loaded = Path(output), load(model)
    form = output_format(path, (".txt", *JSON_LINES), (*_ARRAYS, *_TABLES))
    _check_options(settings, form)
    check_writable(path, folder=False)
    parts = sources.resolve(None, files, settings)
    _spare_inputs(parts, path, form, settings)
    if form not in (*_ARRAYS, *_TABLES):
        write_lines(path, _lines(loaded, parts, settings, form))
        return [path]
    job = _job(loaded, settings, form)
    job.id_type = token_arrays.id_type(len(loaded)) if form in _ARRAYS else np.dtype(np.int32)
    write, totals = _writer(loaded, form, settings), Totals()
    if settings.shard_size is not None:
        return _write_shards(job, parts, path, write, settings, loaded.vocabulary.digest)
    with staged_file(path) as staged:
        write(staged, map(totals.add, job.run(Job.tokens, read_rows(parts, settings), settings)))
    logger.info("Saved %s (%s as %s)", path, totals, job.id_type)
    return [path]


def encode_lines(model: Any, files: Any, **options: Any) -> Iterator[bytes]:
    """What `encode_files` would write to a text file, a block at a time."""
    settings = TokenOptions.parse(options)
    _check_options(settings, "")
    return _lines(load(model), sources.resolve(None, files, settings), settings, "")


def _check_options(options: TokenOptions, form: str) -> None:
    lines = form not in (*_ARRAYS, *_TABLES)
    for name, fits, outputs in (
        ("shard_size", not lines, ".bin, .npy, .arrow or .parquet"),
        ("keep_columns", form in _TABLES, ".parquet or .arrow"),
        ("pieces", form not in _ARRAYS, ".jsonl, .parquet or .arrow"),
        ("spaced_pieces", lines and form not in JSON_LINES, ".txt"),
        ("nbest", lines, ".jsonl"),
    ):
        if getattr(options, name) and not fits:
            raise UnigramError(f"{name} needs an output that is named {outputs}")


def _spare_inputs(parts: list[Any], path: Path, form: str, options: TokenOptions) -> None:
    whole = [path, path.with_suffix(".idx")] if form == ".bin" else [path]
    written = whole if options.shard_size is None else existing_shards(path)
    read = {Path(part.location).resolve() for part in parts if isinstance(part, File)}
    for clash in read.intersection(map(Path.resolve, written)):
        raise UnigramError(f"{clash} is also read as input; choose another output")


def _job(model: UnigramModel, options: TokenOptions, form: str) -> Job:
    before, after = model.vocabulary.template if options.add_special_tokens else NO_TEMPLATE
    if options.append_eos:
        eos = model.vocabulary.ids.get(model.config.get("eos_token", ""))
        if eos is None:
            raise UnigramError("this tokenizer has no eos_token; drop append_eos")
        after = after if eos in after else [*after, eos]
    split = options.split_special_tokens
    if split is None and model.config.get("split_special_tokens"):
        split = True
    marks_documents = options.append_eos or form in (*_ARRAYS, ".arrow", ".feather", ".ipc")
    sampler = Sampler.if_asked(options.alpha, options.nbest_size, options.seed)
    encoding = model if split is None else for_choice(model, split)
    return Job(encoding, Request((before, after), sampler), marks_documents and split is None)


def _lines(
    model: UnigramModel, parts: list[Any], options: TokenOptions, form: str
) -> Iterator[bytes]:
    rows = read_rows(parts, options)
    if options.nbest is not None:
        texts = (text for run in rows for text in run.batch.texts.to_strings())
        return (_nbest_line(model, text, options.nbest) for text in texts)
    style: Style = "json ids" if form in JSON_LINES else "ids"
    style = "json pieces" if options.pieces else "spaced pieces" if options.spaced_pieces else style
    job = _job(model, options, form)
    job.writer = LineWriter(model.vocabulary, style)
    if parts == [File(STDIN)] and options.cluster is None:  # answer each line as it comes
        job.request = replace(job.request, threads=options.workers)
        return (job.lines([run]) for run in rows)
    return job.run(Job.lines, rows, options)


def _nbest_line(model: UnigramModel, text: str, n: int) -> bytes:
    best = [{"pieces": pieces, "score": score} for pieces, score in model.nbest(text, n)]
    return json.dumps(best, ensure_ascii=False).encode() + b"\n"


def _writer(model: UnigramModel, form: str, options: TokenOptions) -> Write:
    if form in _ARRAYS:
        write = token_arrays.write_indexed if form == ".bin" else token_arrays.write_npy
        return functools.partial(write, token_arrays.id_type(len(model)))
    from hf_unigram.formats.token_tables import write_arrow, write_parquet

    pieces = model.pieces if options.pieces else None
    return functools.partial(write_parquet if form in _PARQUET else write_arrow, pieces)


def _write_shards(
    job: Job, parts: list[Any], path: Path, write: Write, options: TokenOptions, digest: str
) -> list[Path]:
    assert job.id_type is not None and options.shard_size is not None
    job.with_hashes, width = True, job.id_type.itemsize
    room = min(parse_size(options.shard_size, "shard_size"), 1 << 62)
    room -= token_arrays.NPY_HEADER_SIZE if path.suffix.lower() == ".npy" else 0
    shaping = [digest, job.request, room, options.split_special_tokens, options.pieces]
    described = repr([*shaping, options.keep_columns]).encode()

    def runs(blocks: Iterable[Block]) -> Iterator[Iterator[Block]]:
        return regroup(blocks, room, lambda block: block.lengths * width)

    with open_shards(path, hashlib.sha256(described).hexdigest()) as shards:
        rows = _not_yet_written(read_rows(parts, options), shards)
        if options.cluster is None:
            return shards.write(runs(job.run(Job.tokens, rows, options)), write)
        from hf_unigram.api.encoding_cluster import Workers
        from hf_unigram.corpus.cluster import connect

        with connect(options.cluster) as client, new_stage(path.parent) as folder:
            workers = Workers(client, job, write, folder)
            if files := workers.share_out(parts, options):
                spooled = workers.encode_files(files, options, shards)
            else:
                spooled = workers.encode_rows(rows, options.workers)
            return shards.write(runs(spooled), workers.write)


def _not_yet_written(parts: Iterable[Rows], shards: Shards) -> Iterator[Rows]:
    """The other rows are read again too, which shows that the input is the same."""
    written = shards.rows
    for rows in parts:
        skipped = min(max(0, written - rows.row), len(rows))
        if skipped:
            shards.skip(rows[0:skipped].hashes())
        if skipped < len(rows):
            yield rows[skipped : len(rows)]
