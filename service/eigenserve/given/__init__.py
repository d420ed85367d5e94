"""The user's own graph or distances: edge lists, matrices and records, for training and for new rows."""
