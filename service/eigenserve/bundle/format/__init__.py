"""The bundle format: every stored part with its tag and its typed fields, in one file for each stage."""
