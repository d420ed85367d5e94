"""The user's own graph or distances, from files or arrays to distances among distinct points."""
