"""A model in words, for the command line, the training log and the report."""
