"""Sources to batches of text to word counts."""
