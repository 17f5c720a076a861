"""Scans in, a twin out, by ArtPro. `pipeline.py` shows the stages in order."""
