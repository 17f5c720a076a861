"""Writing a folder whole or not at all, without losing anything that a user put in it or changed."""
