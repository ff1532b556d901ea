"""Time a runtime that cannot share our environment: PEER TOKENIZER_JSON TEXTS_JSON.

Prints the quickest time of a freshly loaded tokenizer, and a checksum of its ids.
"""

import json
import sys
import time
import zlib
from pathlib import Path

import numpy as np


def load(peer, path):
    """The peer's quickest batch call, and a way to flatten its result."""
    if peer == "tokie":
        import tokie

        return tokie.Tokenizer.from_json(path).encode_batch_flat, lambda result: result[0]
    import tokenizers

    encode = tokenizers.Tokenizer.from_file(path).compile().encode_batch
    return encode, lambda result: [number for encoding in result for number in encoding.ids]


if __name__ == "__main__":
    peer, path, texts_file = sys.argv[1:]
    texts, times = json.loads(Path(texts_file).read_text("utf-8")), []
    for _ in range(3):
        encode, flatten = load(peer, path)
        start = time.perf_counter()
        result = encode(texts, add_special_tokens=False)
        times.append(time.perf_counter() - start)
    print(json.dumps([min(times), zlib.crc32(np.asarray(flatten(result), np.int32))]))
