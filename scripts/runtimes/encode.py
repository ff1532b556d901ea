"""Run in a runtime's own environment: reads a folder and texts a line, and prints their ids."""

import json
import sys
import traceback


def tokenizers(folder: str, texts: list[str]) -> list[list[int]]:
    from tokenizers import Tokenizer, __version__

    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    if not __version__.startswith("0."):
        tokenizer = tokenizer.compile()
    return [list(row.ids) for row in tokenizer.encode_batch(texts)]


def transformers(folder: str, texts: list[str]) -> list[list[int]]:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)(texts).input_ids


if __name__ == "__main__":
    encode = {"tokenizers": tokenizers, "transformers": transformers}[sys.argv[1]]
    for line in sys.stdin:
        try:
            ids = encode(*json.loads(line))
        except Exception:  # tokenizers raises nothing narrower
            traceback.print_exc(0)
            ids = None
        print(json.dumps(ids), flush=True)
