"""Finding the training rows nearest to a query."""
