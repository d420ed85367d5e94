"""Embedding whole files."""
