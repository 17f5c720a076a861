"""Two scans in, a twin out: the geometric half of ArtPro. `pipeline.py` shows the stages in order."""
