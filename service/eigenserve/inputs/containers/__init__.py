"""Other libraries' objects that hold rows."""
