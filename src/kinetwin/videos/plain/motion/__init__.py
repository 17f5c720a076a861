"""Cameras, parts and joints, from tracks alone."""
