"""Eigenproblems, semidefinite programs and matchings. They know nothing of embeddings."""
