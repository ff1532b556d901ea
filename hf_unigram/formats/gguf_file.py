"""Writing a tokenizer as a GGUF file, or in place of the one in a model's GGUF file."""

from pathlib import Path

from hf_unigram.base.atomic import staged_file
from hf_unigram.base.errors import UnigramError, first_line, warn
from hf_unigram.runtime.bundle import Bundle

try:
    from gguf import GGUFEndian, GGUFReader, GGUFValueType, GGUFWriter, Keys
except ImportError:
    raise UnigramError(
        "GGUF needs llama.cpp's package; install hf_unigram with the extra [gguf]"
    ) from None

from hf_unigram.formats.gguf_tokenizer import add_tokenizer, check_reproducible

_EMBEDDING = "token_embd.weight"


def write_gguf(model: Bundle, target: Path) -> None:
    """If `target` holds a model, its weights and other metadata stay."""
    check_reproducible(model)
    with staged_file(target) as staged:
        _write(model, _read_model(target), staged, target)


def _read_model(path: Path) -> GGUFReader | None:
    if not path.is_file() or not path.stat().st_size:
        return None
    try:
        reader = GGUFReader(path)
    except (ValueError, IndexError, KeyError) as error:
        raise UnigramError(
            f"{path} is there already, and cannot be read as GGUF ({first_line(error)}); "
            "choose another output, or upgrade the gguf package"
        ) from None
    if (parts := reader.get_field(Keys.Split.LLM_KV_SPLIT_COUNT)) and parts.contents() > 1:
        raise UnigramError(f"{path} is part of a model; join it with llama-gguf-split --merge")
    return reader if reader.tensors else None


def _write(model: Bundle, old: GGUFReader | None, staged: Path, target: Path) -> None:
    # llama.cpp asks even a file with no weights for an architecture that it knows.
    writer = GGUFWriter(staged, "llama", endianess=old.endianess if old else GGUFEndian.LITTLE)
    if old:
        _copy_description(old, writer, keep_template="chat_template" not in model.config)
    add_tokenizer(writer, model, _checked_rows(model, old, target) if old else len(model))
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for tensor in old.tensors if old else ():
            writer.write_tensor_data(tensor.data, tensor_endianess=writer.endianess)
    finally:
        writer.close()


def _checked_rows(model: Bundle, old: GGUFReader, target: Path) -> int:
    rows = next((int(t.shape[-1]) for t in old.tensors if t.name == _EMBEDDING), 0)
    if rows < len(model):
        raise UnigramError(
            f"the model in {target} embeds {rows:,} tokens, and this tokenizer has {len(model):,}; "
            "give the tokenizer that the model was trained with"
        )
    tokens = old.get_field(Keys.Tokenizer.LIST)
    if tokens and tokens.contents(slice(len(model))) != model.vocabulary.pieces:
        warn(f"{target} had other tokens than these; check that its weights were trained for these")
    return rows


def _copy_description(old: GGUFReader, writer: GGUFWriter, *, keep_template: bool) -> None:
    """Everything in the file's header but its tokenizer."""
    writer.kv_data[0].clear()  # the architecture is copied too
    writer.data_alignment = int(old.alignment)
    for name, field in old.fields.items():
        is_template = name.startswith(Keys.Tokenizer.CHAT_TEMPLATE)
        if name.startswith(("GGUF.", "tokenizer.")) and not (is_template and keep_template):
            continue
        kind, value = field.types[0], field.contents()
        if value != []:  # the writer refuses an empty array, which says nothing
            items = field.types[-1] if kind == GGUFValueType.ARRAY else None
            writer.add_key_value(name, value, kind, items)
    for tensor in old.tensors:
        data = tensor.data
        writer.add_tensor_info(tensor.name, data.shape, data.dtype, data.nbytes, tensor.tensor_type)
