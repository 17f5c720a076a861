"""Motions of one rigid body against another, and fitting them to surfaces."""
