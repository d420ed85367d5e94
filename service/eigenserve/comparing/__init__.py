"""Comparing two engines, two models, or two sets of rows."""
