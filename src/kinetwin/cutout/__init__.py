"""Telling an unmasked object from its floor, table or wall, and from the clutter around it."""
