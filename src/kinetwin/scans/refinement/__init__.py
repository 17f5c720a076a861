"""The Gaussian half of ArtPro. `stages.py` shows its order."""
