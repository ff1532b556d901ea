"""The Hugging Face libraries that call us."""
