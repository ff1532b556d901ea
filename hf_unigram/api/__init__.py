"""The public functions: thin, typed and documented."""
