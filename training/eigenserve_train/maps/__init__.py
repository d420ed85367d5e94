"""The 2-D map and the clusters."""
