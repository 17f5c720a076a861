"""Articulat3D's stages on Gaussians."""
