"""Where a run computes, and where it keeps its files."""
