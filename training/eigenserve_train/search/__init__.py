"""Indexing the training rows, and finding their neighbours."""
