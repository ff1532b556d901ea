"""A whole job: train a tokenizer, pack a dataset, train a tiny language model, reload, generate."""

import argparse

import datasets
import transformers

import hf_unigram

BLOCK_SIZE = 64
WORKERS = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text_file")
    parser.add_argument("output")
    parser.add_argument("--vocab-size", type=int, default=4_000)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--alpha", type=float, help="sample segmentations anew in each epoch")
    parser.add_argument("--push", metavar="USER/NAME", help="upload the tokenizer")
    given = parser.parse_args()

    dataset = datasets.Dataset.from_text(given.text_file)
    unigram = hf_unigram.train(dataset, vocab_size=given.vocab_size, preset="causal")
    if given.alpha is not None:  # a stream is tokenized whenever it is read
        dataset = dataset.to_iterable_dataset(num_shards=WORKERS)
    blocks = hf_unigram.tokenize_dataset(dataset, unigram, block_size=BLOCK_SIZE, alpha=given.alpha)

    tokenizer = unigram.to_transformers()
    ids = {
        name: getattr(tokenizer, name) for name in ("bos_token_id", "eos_token_id", "pad_token_id")
    }
    config = transformers.GPT2Config(
        vocab_size=len(tokenizer), n_positions=BLOCK_SIZE, n_embd=64, n_layer=2, n_head=2, **ids
    )
    trainer = transformers.Trainer(
        model=transformers.GPT2LMHeadModel(config),
        args=transformers.TrainingArguments(
            given.output,
            max_steps=given.steps,
            learning_rate=2e-3,
            dataloader_num_workers=WORKERS,
            save_strategy="no",
            report_to="none",
        ),
        train_dataset=blocks,
        data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
    )
    trainer.train()
    trainer.save_model()
    unigram.save_pretrained(given.output)

    reloaded = transformers.AutoTokenizer.from_pretrained(given.output)
    network = transformers.AutoModelForCausalLM.from_pretrained(given.output)
    generated = network.generate(**reloaded("The", return_tensors="pt"), max_new_tokens=20)
    print(f"Generated: {reloaded.decode(generated[0], skip_special_tokens=True)!r}")
    if given.push:
        print("Pushed", unigram.push_to_hub(given.push))


if __name__ == "__main__":
    main()
