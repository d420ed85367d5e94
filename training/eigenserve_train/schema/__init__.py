"""Inferring what each column is, from its cells and from what the user has said."""
