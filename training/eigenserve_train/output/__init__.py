"""Writing a bundle, measuring it, and reporting on it."""
