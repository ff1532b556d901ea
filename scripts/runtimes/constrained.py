"""Run in a runtime's own environment: generate each text under a grammar that allows no other.

It reads a folder and texts a line, and prints ids. Each token is drawn from all that the runtime
allows, as a model might choose any of them.
"""

import json
import random
import sys
from collections.abc import Callable

import numpy as np
import transformers

Allowed = Callable[[list[int]], np.ndarray]  # from the ids so far to those that may follow
MOST_TOKENS = 200  # a runtime that takes some token for empty could go on for ever
Tokenizer = transformers.PreTrainedTokenizerFast


def set_bits(mask: bytes, size: int) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(mask, np.uint8), bitorder="little")
    return np.flatnonzero(bits[:size])


def llguidance(tokenizer: Tokenizer) -> Callable[[str], Allowed]:
    from llguidance import LLMatcher, hf

    vocabulary = hf.from_tokenizer(tokenizer)

    def start(text: str) -> Allowed:
        matcher = LLMatcher(vocabulary, f"start: {json.dumps(text, ensure_ascii=False)}")

        def allowed(ids: list[int]) -> np.ndarray:
            matcher.consume_tokens(ids[-1:])
            return set_bits(matcher.compute_bitmask(), len(tokenizer))

        return allowed

    return start


def xgrammar(tokenizer: Tokenizer) -> Callable[[str], Allowed]:
    import xgrammar as library

    compiler = library.GrammarCompiler(
        library.TokenizerInfo.from_huggingface(tokenizer), max_threads=1
    )
    mask = library.allocate_token_bitmask(1, len(tokenizer))

    def start(text: str) -> Allowed:
        grammar = compiler.compile_grammar(f"root ::= {json.dumps(text, ensure_ascii=False)}")
        matcher = library.GrammarMatcher(grammar)

        def allowed(ids: list[int]) -> np.ndarray:
            if ids:
                matcher.accept_token(ids[-1])
            matcher.fill_next_token_bitmask(mask)
            return set_bits(mask.numpy().tobytes(), len(tokenizer))

        return allowed

    return start


def outlines(tokenizer: Tokenizer) -> Callable[[str], Allowed]:
    import torch
    from outlines import from_transformers
    from outlines.backends import OutlinesCoreBackend

    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_embd=4, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
    )
    backend = OutlinesCoreBackend(
        from_transformers(transformers.GPT2LMHeadModel(config), tokenizer)
    )

    def start(text: str) -> Allowed:
        regex = "".join(f"\\x{{{ord(character):x}}}" for character in text)
        try:
            processor = backend.get_regex_logits_processor(regex)
        except ValueError:  # it finds no tokens that spell the text
            return lambda _: np.zeros(0, int)

        def allowed(ids: list[int]) -> np.ndarray:
            logits = processor(torch.tensor([[0, *ids]]), torch.zeros(1, len(tokenizer)))
            return np.flatnonzero(logits[0] == 0)

        return allowed

    return start


def generate(allowed: Allowed, eos: int) -> list[int]:
    ids: list[int] = []
    draw = random.Random(0)
    while len(ids) < MOST_TOKENS and len(choices := allowed(ids)) and eos not in choices:
        ids.append(int(draw.choice(choices.tolist())))
    return ids


if __name__ == "__main__":
    runtime = {"llguidance": llguidance, "xgrammar": xgrammar, "outlines": outlines}[sys.argv[1]]
    for folder, texts in map(json.loads, sys.stdin):
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        start = runtime(tokenizer)
        rows = [generate(start(text), tokenizer.eos_token_id) for text in texts]
        print(json.dumps(rows), flush=True)
