"""The formats that hold their numbers as text."""
