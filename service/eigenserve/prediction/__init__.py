"""From the labels of the training rows around a new row to its own."""
