"""From checked rows to an answer: coordinates, labels, neighbours and a place on the map."""
