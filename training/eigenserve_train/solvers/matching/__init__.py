"""Minimum-cost b-matching: the symmetric, binary graph of least total cost with every degree b."""
