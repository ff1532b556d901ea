"""The tokenizer adapter, and carrying a model's embeddings to a new vocabulary."""
