"""Measuring a twin against the truth. Reconstruction never imports this."""
