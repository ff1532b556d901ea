"""Tokenizing and packing datasets."""
