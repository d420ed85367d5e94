"""The two ways to place a row, and the choice between them."""
