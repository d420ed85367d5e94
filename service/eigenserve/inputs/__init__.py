"""From what a caller passes to the points that the engines take."""
