"""Fitting what judges whether a row belongs to the reference data."""
