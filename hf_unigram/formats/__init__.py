"""Files to and from a model."""
