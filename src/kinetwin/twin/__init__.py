"""The twin in memory, and its folder on disk."""
