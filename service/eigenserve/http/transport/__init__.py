"""From a socket to a whole request, within the limits, and back."""
