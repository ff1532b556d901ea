"""Files, datasets and collections to batches of text."""
