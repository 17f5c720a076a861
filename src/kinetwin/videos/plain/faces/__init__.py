"""Flat, four-sided faces of parts, found and followed by their outlines."""
