"""transformers, datasets and the Hub."""
