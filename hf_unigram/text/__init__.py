"""The Pipeline and its parts, with their kernels, and the vocabulary."""
