"""The twin's folder: its description, and reading and writing it."""
