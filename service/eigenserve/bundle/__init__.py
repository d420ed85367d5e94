"""The stored form of a model."""
