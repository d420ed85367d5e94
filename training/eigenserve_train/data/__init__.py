"""From the user's rows to the distinct points that the graph joins."""
