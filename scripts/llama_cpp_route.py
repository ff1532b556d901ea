"""From a corpus to llama.cpp: train a tokenizer and a tiny Llama, convert both, and compare.

DATA is the benchmark's folder, and CONVERTER is llama.cpp's convert_hf_to_gguf.py. llama-server
must be on PATH. It fails unless ids (ties aside), greedy text and chat prompts are the same.
"""

import argparse
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from pipelines import AWKWARD, PIPELINES, add_pipelines_argument, compare_ids

import hf_unigram

VOCAB_SIZE, CONTEXT, STEPS, NEW_TOKENS, PROMPTS = 4_000, 64, 250, 24, 20
CHAT = [{"role": role, "content": "Why?"} for role in ("system", "user", "assistant", "user")]
TOOLS = [{"type": "function", "function": {"name": "now", "description": "é", "parameters": {}}}]
Ask = Callable[..., Any]


def train_llama(model: hf_unigram.UnigramModel, lines: list[str], folder: Path) -> Any:
    """It learns a few lines by heart. On more, so small a model would only repeat one token."""
    torch.manual_seed(0)
    ids = torch.tensor(
        [n for row in model.encode_batch(lines, add_special_tokens=True) for n in row]
    )
    tokenizer = model.to_transformers()
    config = transformers.LlamaConfig(
        vocab_size=len(model) + 32,  # padded, as many models' embeddings are
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=2,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    network = transformers.LlamaForCausalLM(config)
    optimizer = torch.optim.AdamW(network.parameters(), 5e-3)
    for _ in range(STEPS):
        batch = ids[torch.randint(len(ids) - CONTEXT, (8, 1)) + torch.arange(CONTEXT)]
        network(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    network.save_pretrained(folder)
    model.save_pretrained(folder)
    return network.eval()


def convert(folder: Path, converter: Path) -> Path:
    """The three steps in docs/compatibility.md."""
    target = folder / "model.gguf"
    hf_unigram.convert(folder, folder / "tokenizer.model")
    command = [sys.executable, converter, folder, "--outfile", target, "--outtype", "f32"]
    if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
        sys.exit(done.stderr)
    return hf_unigram.convert(folder, target)


@contextmanager
def serving(model: Path) -> Iterator[Ask]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path: str, **body: Any) -> Any:
        with opener.open(f"http://127.0.0.1:{port}/{path}", json.dumps(body).encode()) as answer:
            return json.load(answer)

    # By default it keeps keys and values in 16 bits, which could change a close choice.
    flags = f"--host 127.0.0.1 --port {port} -t 1 -c 512 -ctk f32 -ctv f32 -fa off --log-disable"
    with subprocess.Popen(["llama-server", "--model", model, *flags.split()]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):  # until it has loaded the model
                    ask("tokenize", content="")
                    break
                time.sleep(0.2)
            yield ask
        finally:
            server.terminate()


def count_same_continuations(ask: Ask, network: Any, tokenizer: Any, prompts: list[str]) -> int:
    same = 0
    for prompt in prompts:
        inputs = tokenizer(prompt, return_tensors="pt")
        ids = network.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)[0]
        ours = tokenizer.decode(ids[inputs.input_ids.shape[1] :], skip_special_tokens=True)
        theirs = ask("completion", prompt=prompt, n_predict=NEW_TOKENS, temperature=0)["content"]
        same += ours == theirs
    print(f"  for example, {prompt!r} goes on {theirs!r}")
    return same


def has_same_chat_prompt(ask: Ask, tokenizer: Any) -> bool:
    return all(
        tokenizer.apply_chat_template(CHAT, tools, tokenize=False, add_generation_prompt=True)
        == ask("apply-template", messages=CHAT, tools=tools or [])["prompt"]
        for tools in (None, TOOLS)
    )


def follow_route(options: dict[str, Any], data: Path, converter: Path, folder: Path) -> bool:
    corpus = (data / "en.train.txt").read_text("utf-8").split("\n")[:30_000]
    model = hf_unigram.train(corpus, **{"vocab_size": VOCAB_SIZE, "preset": "chat"} | options)
    network = train_llama(model, corpus[: PROMPTS * 3], folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    lines = (data / "en.test.txt").read_text("utf-8").split("\n")[:2_000]
    texts = [*lines, *AWKWARD, f"a{tokenizer.eos_token}b <think>"]
    prompts = [
        " ".join(line.split()[:5]) for line in corpus[: PROMPTS // 2] + lines[: PROMPTS // 2]
    ]
    with serving(convert(folder, converter)) as ask:
        theirs = [ask("tokenize", content=text)["tokens"] for text in texts]
        verdict = compare_ids(model, model.encode_batch(texts), theirs)
        same = count_same_continuations(ask, network, tokenizer, prompts)
        chat = has_same_chat_prompt(ask, tokenizer)
    print(
        f"  ids of {len(texts):,} texts: {verdict}; same greedy text for {same} of {len(prompts)}"
    )
    print(f"  same chat prompts: {chat}")
    return "**" not in verdict and same == len(prompts) and chat


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("converter", type=Path, metavar="CONVERTER")
    add_pipelines_argument(parser, ["chat", "phrases"])
    given, passed = parser.parse_args(), True
    transformers.logging.disable_progress_bar()
    for label in given.pipelines:
        print(label, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            passed &= follow_route(PIPELINES[label], given.data, given.converter, Path(folder))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
