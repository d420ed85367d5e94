"""Judging whether a row belongs to the reference data."""
