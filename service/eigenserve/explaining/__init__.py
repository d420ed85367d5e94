"""Saying why, in the user's own columns: what makes a row unusual, what sets a group apart, what lies at a place."""
