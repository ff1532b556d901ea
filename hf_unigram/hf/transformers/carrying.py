"""Carrying a transformers model across to a trimmed, extended or retrained tokenizer."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from hf_unigram.base.atomic import StrPath, check_writable, write_files
from hf_unigram.base.errors import UnigramError
from hf_unigram.base.inputs import Data, Files, Sources, TokenizerSource
from hf_unigram.base.keywords import CarryKeywords
from hf_unigram.base.options import CarryOptions
from hf_unigram.corpus.excerpt import excerpt
from hf_unigram.corpus.mixing import Corpus
from hf_unigram.formats.folder import tokenizer_files
from hf_unigram.formats.loading import MAIN_FILES, load
from hf_unigram.formats.saving import save_pretrained
from hf_unigram.hf.transformers.change import Change

if TYPE_CHECKING:
    from hf_unigram.hf.transformers.checkpoint import Checkpoint


def carry_model(
    model: Any,
    old_tokenizer: TokenizerSource,
    new_tokenizer: TokenizerSource,
    data: Data | None = None,
    *,
    files: Files | None = None,
    sources: Sources | None = None,
    output: StrPath | None = None,
    **options: Unpack[CarryKeywords],
) -> Any:
    """Make a copy of a transformers model that reads another tokenizer's ids.

    A piece that both tokenizers have keeps its rows. A new one starts from its old pieces' rows,
    and is fitted to the corpus if there is one.

    Args:
        model: A loaded transformers model, a folder or a Hub id.
        old_tokenizer: The tokenizer that the model was trained with, or anything that `load` opens.
        new_tokenizer: The tokenizer to move to, such as a result of `trim` or `extend`.
        data: The corpus as texts or a dataset, as in `train`.
        files: The corpus as paths, globs, folders or URLs.
        sources: The corpus as named parts to mix, as in `train`.
        output: A folder to save the model and the new tokenizer in, with the settings of
            sentence-transformers and of processors.

    Returns:
        The new transformers model.

    Raises:
        UnigramError: If PyTorch is missing, if `output` is the source's own folder, or if the copy
            does not behave as the original does. Nothing is saved then.
    """
    settings, change = CarryOptions.parse(options), Change(load(old_tokenizer), load(new_tokenizer))
    if output is not None:
        check_output(output, model, old_tokenizer)
    return carry(open_original(model), change, Corpus(data, files, sources), output, settings)


def check_output(output: StrPath, *sources: Any) -> None:
    check_writable(output, folder=True)
    for source in (Path(s).expanduser() for s in sources if isinstance(s, str | Path)):
        home = source.parent if source.name in MAIN_FILES else source
        if Path(output).resolve() == home.resolve():
            raise UnigramError(
                f"{output} is the source; choose another output, so that it stays as it is"
            )


def open_original(model: Any) -> "Checkpoint":
    if importlib.util.find_spec("torch") is None:
        raise UnigramError("this needs PyTorch; install hf_unigram with the extra [torch]")
    from hf_unigram.hf.transformers.checkpoint import open_checkpoint

    return open_checkpoint(model)


def carry(
    original: "Checkpoint",
    change: Change,
    corpus: Corpus,
    output: StrPath | None,
    settings: CarryOptions,
) -> Any:
    from hf_unigram.hf.transformers import embeddings, fitting, self_check, tasks

    texts = excerpt(corpus, settings) if change.fresh or output else []
    carried = embeddings.rebuilt(original.model, change)
    if tasks.runs_on_ids(original.model, change.old):
        self_check.check_in_memory(carried, original.model, change)
        if change.fresh:
            fitting.fit_new_rows(carried, original.model, change, texts, settings.fit_steps)

    def save_and_check(stage: Path) -> None:
        original.save_as(carried, stage)
        write_files(stage, tokenizer_files(change.new))
        self_check.check_saved(stage, original, change, texts)

    if output is not None:
        save_pretrained(change.new, output, save_and_check)
    return carried
