"""A multilingual sentence encoder cut to one language. This needs sentence-transformers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from huggingface_hub import snapshot_download
from sentence_transformers import SentenceTransformer

import hf_unigram
from suites.bench import Bench, seconds
from suites.tables import Row

_MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_SIZES, _TEXTS = (32_000, 16_000, 8_000), 200


def run(bench: Bench) -> Iterator[Row]:
    torch.set_num_threads(bench.threads)
    source = Path(snapshot_download(_MODEL, allow_patterns=["*.json", "model.safetensors"]))
    lines = [line for line in bench.test_file("en").read_text("utf-8").split("\n") if line]
    texts = lines[:: len(lines) // _TEXTS][:_TEXTS]
    whole, corpus = hf_unigram.load(source), bench.train_file("en")
    wanted = None
    for size in (len(whole), *_SIZES):
        folder = source if wanted is None else bench.work / f"encoder-{size}"
        if wanted is not None:
            trimmed = hf_unigram.trim(whole, corpus, size)
            hf_unigram.carry_model(source, whole, trimmed, corpus, output=folder)
        load = partial(SentenceTransformer, str(folder), device="cpu")
        vectors = load().encode(texts, convert_to_tensor=True, normalize_embeddings=True)
        wanted = vectors if wanted is None else wanted
        cosines = (vectors * wanted).sum(1)
        same_neighbour = _nearest(vectors) == _nearest(wanted)
        files = (folder / name for name in ("model.safetensors", "tokenizer.json"))
        values = {
            "MB": f"{sum(file.stat().st_size for file in files) / 1e6:.0f}",
            "Mean cosine": f"{cosines.mean():.4f}",
            "Least cosine": f"{cosines.min():.3f}",
            "Same nearest text": f"{same_neighbour.float().mean():.1%}",
            "Loading, s": f"{seconds(load):.2f}",
        }
        yield Row("trimmed-encoder", {"Pieces": f"{size:,}"}, values)


def _nearest(vectors: torch.Tensor) -> torch.Tensor:
    return (vectors @ vectors.T).fill_diagonal_(-1).argmax(1)
