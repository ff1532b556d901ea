"""Kernels over flat arrays, each under a thin function that allocates for it."""
