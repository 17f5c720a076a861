"""Depth for pictures of a still scene whose cameras are known."""
